# Gives RDMA to an image that was built without s3shunt or rdma-core.
apiVersion: v1
kind: Pod
metadata:
  name: job
spec:
  restartPolicy: Never
  volumes:
    - name: s3shunt
      emptyDir: {}
  initContainers:
    - name: s3shunt
      image: registry.example.com/s3shunt # built from the Containerfile beside this file
      command: [s3shunt-drop, /s3shunt]
      volumeMounts:
        - { name: s3shunt, mountPath: /s3shunt }
  containers:
    - name: job
      image: registry.example.com/job # unchanged; it needs /bin/sh and glibc 2.34
      command: [/s3shunt/s3shunt-entrypoint]
      args: [python3, train.py] # the image's own ENTRYPOINT and CMD
      env:
        - { name: S3SHUNT_ENDPOINTS, value: "http://s3.example.com:9000" }
        - { name: S3SHUNT_MEMORY, value: 1Gi }
      envFrom:
        - secretRef: { name: s3-keys } # AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
      volumeMounts:
        - { name: s3shunt, mountPath: /s3shunt, readOnly: true }
      resources:
        limits:
          memory: 16Gi # the job's own, and S3SHUNT_MEMORY for each process
          rdma/hca_shared_devices_a: 1 # the name that your RDMA device plug-in offers
      securityContext:
        capabilities:
          add: [IPC_LOCK] # lifts the locked-memory limit, but only for a container that runs as root
