#!/usr/bin/env bats
# s3shunt doctor names each cause and its remedy, moves real bytes, and harms no object.
# shellcheck disable=SC2030,SC2031

load ../lib/lab
load ../lib/command

setup_file() {
    lab_start
    head -c 2M /dev/urandom >"$BATS_FILE_TMPDIR/data"
    s3curl -f -T "$BATS_FILE_TMPDIR/data" "$AWS_ENDPOINT_URL/lab/an%20object"
}

teardown_file() {
    lab_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    lab_faults
    lab_reset
}

teardown() {
    lab_stop
    minio_stop
}

nothing_is_left() {
    (($(lab_stat open_uploads) == 0 && $(lab_stat empty_puts) == 0))
    [[ $(s3curl -f "$AWS_ENDPOINT_URL/lab?list-type=2") != *s3shunt-doctor* ]]
}

@test "a healthy host passes, and nothing is sent without a URL" {
    run -0 s3shunt doctor
    says mlx5_0:1 MTU GID "DC and RC" memlock "huge pages" GPU credentials libibverbs "no bytes were moved"
    (($(lab_stat requests) == 0))
}

@test "a bucket gets one part by RDMA, which is aborted" {
    run -0 s3shunt doctor --json "$AWS_ENDPOINT_URL/lab"
    jq -e '.ok and .dialect == "cuobj"' <<<"$output"
    (($(lab_stat rdma_put_bytes) >= 1 << 20 && $(lab_stat http_put_bytes) == 0))
    nothing_is_left
}

@test "an object is only read, also when doctor itself is preloaded" {
    run -0 s3shunt run s3shunt doctor "s3://lab/an object"
    says "RDMA works"
    # Now and then a window's last 8 bytes are fetched twice.
    (($(lab_stat rdma_get_bytes) >> 4 == 1 << 16))
    [[ $(lab_requests -r .method | sort -u | grep -v HEAD) == GET ]]
}

@test "no device" {
    SOFTNIC_DEVICES=0 run -1 s3shunt doctor s3://lab
    says no-device /dev/infiniband
    SOFTNIC_PORT=down run -1 s3shunt doctor
    says no-device down
}

@test "low memlock" {
    run -1 with_memlock 65536:65536 s3shunt doctor
    says "only 64 KiB" "ulimit -l"
}

@test "a wrong dialect, and the advice works" {
    for dialect in dell rc; do
        lab_start --dialect $dialect
        run -1 s3shunt doctor --endpoints "$AWS_ENDPOINT_URL" s3://lab
        says "wrong dialect" "'$AWS_ENDPOINT_URL;dialect=$dialect'"
        run -0 s3shunt doctor --endpoints "$AWS_ENDPOINT_URL;dialect=$dialect" s3://lab
        nothing_is_left
    done
}

@test "a URL that ends with its host is told to name a bucket" {
    run -1 s3shunt doctor "$AWS_ENDPOINT_URL"
    says "names no bucket"
}

@test "an endpoint that is not listed, or a presigned URL, is sent nothing" {
    run -1 s3shunt doctor --endpoints 127.0.0.1:1 "$AWS_ENDPOINT_URL/lab"
    says endpoint-not-listed "Add $AWS_ENDPOINT_URL to S3SHUNT_ENDPOINTS"
    run -1 s3shunt doctor "$AWS_ENDPOINT_URL/lab/key?X-Amz-Signature=5ec2e7"
    says presigned "sign with an access key"
    [[ $output != *5ec2e7* ]]
    (($(lab_stat requests) == 0))
}

@test "an unknown secret, and a wrong one" {
    HOME=$PWD run -1 env -u AWS_SECRET_ACCESS_KEY s3shunt doctor
    says unknown-key S3SHUNT_CREDENTIALS_FILE
    AWS_SECRET_ACCESS_KEY=not-the-secret run -1 s3shunt doctor s3://lab
    says SignatureDoesNotMatch "its secret"
}

@test "a credentials file as an editor saved it" {
    printf '\xef\xbb\xbf# keys\r\n\r\n[ job ]\r\nAWS_Access_Key_Id = "%s"\r\n  aws_secret_access_key=%s  \r\n' \
        "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" >keys
    HOME=$PWD run -0 env -u AWS_SECRET_ACCESS_KEY s3shunt doctor --credentials-file keys s3://lab
    says "profile job" "RDMA works"
}

@test "https without ;cleartext" {
    lab_start --tls
    run -1 s3shunt doctor s3://lab
    says "not encrypted" ";cleartext"
    (($(lab_stat token_requests) == 0))
    run -0 s3shunt doctor --endpoints "$AWS_ENDPOINT_URL;cleartext" s3://lab
}

@test "a server with RDMA switched off" {
    lab_faults decline
    run -1 s3shunt doctor s3://lab
    says declined "Turn RDMA on"
    nothing_is_left
}

@test "a server without RDMA keeps no trace in a versioned bucket" {
    minio_start
    s3curl -f -X PUT "$MINIO_URL/kept"
    s3curl -f -X PUT -d '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>' \
        "$MINIO_URL/kept?versioning="
    run -1 s3shunt doctor --endpoints "$MINIO_URL" s3://kept
    says "the server has no RDMA"
    lab_start --upstream "$MINIO_URL" --fault decline
    run -1 s3shunt doctor s3://kept
    says declined
    [[ $(s3curl -f "$MINIO_URL/kept?versions=" "$MINIO_URL/kept?uploads=") != *s3shunt-doctor* ]]
}

@test "a server that needs ;trusted, and the advice works" {
    lab_faults personality=versitygw
    run -1 s3shunt doctor s3://lab
    says unproved ";trusted"
    nothing_is_left
    run -0 s3shunt doctor --endpoints "$AWS_ENDPOINT_URL;trusted" s3://lab
    (($(lab_stat rdma_put_bytes) == 1 << 20))
    nothing_is_left
}

@test "a server that damages parts is not recommended for ;trusted" {
    lab_faults corrupt
    run -1 s3shunt doctor s3://lab
    says "an upload stayed on HTTP"
    [[ $output != *trusted* ]]
    nothing_is_left
}

@test "an interrupt leaves no upload behind" {
    lab_faults delay=300
    s3shunt doctor s3://lab >/dev/null 3>&- &
    for _ in {1..100}; do
        (($(lab_stat open_uploads) == 0)) || break
        sleep 0.05
    done
    kill -TERM $!
    status=0
    wait $! || status=$?
    lab_faults
    ((status == 143))
    nothing_is_left
}

@test "a key that may not abort starts no upload" {
    lab_faults no-abort
    run -1 s3shunt doctor s3://lab
    says may-not-abort AbortMultipartUpload
    nothing_is_left
}

@test "bytes that the server claims but does not deliver" {
    lab_faults no-write
    run -1 s3shunt doctor "s3://lab/an object"
    says undelivered MTU
}

@test "a misspelt setting, and a bad value" {
    S3SHUNT_MINSIZE=1m run -1 s3shunt doctor
    says "did you mean S3SHUNT_MIN_SIZE"
    S3SHUNT_MODE=$'\xff"' run -1 s3shunt doctor --json
    jq -e '.findings[0] | .reason == "bad-setting" and (.remedy | test("auto, off or require"))' <<<"$output"
    run -2 s3shunt doctor --mode fast
}

@test "programs" {
    run -0 s3shunt doctor curl
    says "curl uses a shared libcurl: /"
    run -1 s3shunt doctor cat no-such-program
    says "cat does not link libcurl" "no-such-program is not found"
}

@test "a Python environment, by its folder and by its interpreter" {
    packages="env [1]/lib/python3.11/site-packages"
    mkdir -p "$packages"/{shared/inner,bundled,boto3,plain}
    echo 'int curl_easy_setopt(); int use(void) { return curl_easy_setopt(); }' |
        cc -shared -fPIC -x c - -lcurl -o "$packages/shared/inner/module.so"
    echo 'const char text[] = "A libcurl function was given a bad argument";' |
        cc -shared -x c - -o "$packages/bundled/module.so"
    for subject in "env [1]" python3; do
        PYTHONPATH=$PWD/$packages run -0 s3shunt doctor "$subject"
        says "shared uses a shared libcurl" "bundled has a static libcurl" "boto3 does not use libcurl"
        [[ $output != *" plain "* ]]
    done
}
