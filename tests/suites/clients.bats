#!/usr/bin/env bats
# Each real client, unmodified: by RDMA, against a server that declines, and against one that knows nothing of RDMA.
# bats file_tags=slow

load ../lib/lab
load ../lib/clients

setup_file() {
    minio_start
    lab_start --upstream "$MINIO_URL"
}

teardown_file() {
    lab_stop
    minio_stop
}

teardown() {
    lab_stop
    remove_files
}

works() {
    use_client "$1"
    moves_by_rdma 128
    survives_declines 24
    survives_plain_minio 24
}

@test "curl 7.88" {
    works curl
}

@test "curl 7.88 with --parallel" {
    works curl-parallel
}

@test "curl 8" {
    works curl8
}

@test "curl 8 with --parallel" {
    works curl8-parallel
}

@test "aws-sdk-cpp: PutObject and GetObject" {
    works sdk
}

@test "aws-sdk-cpp: TransferManager" {
    works sdk-transfer
}

@test "pyarrow: files" {
    works pyarrow
}

@test "pyarrow: Parquet" {
    works pyarrow-parquet
}

@test "GDAL from Debian" {
    works gdal
}

@test "GDAL from conda-forge" {
    works gdal-conda
}

@test "s3fs-fuse" {
    works s3fs
}

@test "samtools" {
    works samtools
}

@test "pycurl" {
    works pycurl
}

@test "PHP" {
    works php
}

@test "fio with four jobs" {
    works fio
}

@test "a C program on curl_multi_socket_action and epoll" {
    works epoll
}

# One process moves an object, runs its arguments as a command, and moves another.
rotation_script() {
    cat <<'END'
import os, subprocess, sys
import pyarrow.fs

def round_trip(key):
    s3 = pyarrow.fs.S3FileSystem(endpoint_override=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"])
    data = os.urandom(20 << 20)
    with s3.open_output_stream(key) as out:
        out.write(data)
    assert s3.open_input_file(key).read() == data

round_trip("lab/before")
subprocess.run(sys.argv[1:], check=True)
round_trip("lab/after")
END
}

@test "pyarrow and s3shunt follow one rotating credentials file" {
    use_client pyarrow
    lab_start
    local keys=$BATS_TEST_TMPDIR/keys id rotate
    for id in first second; do
        lab_control POST keys --data-raw "$id $id-secret $id-token"
        jq -n --arg id "$id" '{AccessKeyId: $id, SecretAccessKey: "\($id)-secret", SessionToken: "\($id)-token"}' \
            >"$BATS_TEST_TMPDIR/$id.json"
    done
    rotate=("$LAB_ROOT/docs/examples/rotate-credentials" "$keys" cat)
    "${rotate[@]}" "$BATS_TEST_TMPDIR/first.json"

    env -u AWS_ACCESS_KEY_ID -u AWS_SECRET_ACCESS_KEY AWS_SHARED_CREDENTIALS_FILE="$keys" AWS_CONFIG_FILE=/dev/null \
        timeout 120 s3shunt run -- "$HOME/.cache/s3shunt/conda-clients/bin/python" -c "$(rotation_script)" \
        "${rotate[@]}" "$BATS_TEST_TMPDIR/second.json"

    # shellcheck disable=SC2034 # share_by_rdma reads it
    bytes=$((40 << 20))
    share_by_rdma put 100
    share_by_rdma get 100
    lab_requests -r 'select(.rdma_bytes > 0) |
        (.target | sub("\\?.*"; "")) + " " + (.headers | tostring | capture("Credential=(?<id>\\w+)").id)' | sort -u |
        diff - <(printf '%s\n' '/lab/after second' '/lab/before first')
}
