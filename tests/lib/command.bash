# What the suites for the s3shunt command and its packages share.
# shellcheck shell=bash

bats_require_minimum_version 1.5.0

# says TEXT...: the last `run` printed each of them.
says() {
    local text
    for text; do
        [[ ${output:-}${stderr:-} == *"$text"* ]] || { echo "it did not say: $text" && return 1; }
    done
}

# Fills the array `signed_curl` with a command that, unlike the function s3curl, another program can start.
make_signed_curl() {
    # shellcheck disable=SC2034
    signed_curl=(curl -q -fsS --aws-sigv4 "aws:amz:$AWS_REGION:s3" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"
        -H x-amz-content-sha256:UNSIGNED-PAYLOAD)
}

# went_by_rdma FILE KEY: the gateway has the file under that key, and by its own count HTTP did not bring it.
went_by_rdma() {
    (($(lab_stat rdma_put_bytes) >= $(stat -c %s "$1") && $(lab_stat http_put_bytes) < 65536))
    s3curl -f "$AWS_ENDPOINT_URL/lab/$2" | cmp - "$1"
}

# with_memlock SOFT:HARD COMMAND...: under a limit, in bytes, that binds root and softnic too.
with_memlock() {
    local drop=()
    ((EUID != 0)) || drop=(setpriv --bounding-set '-ipc_lock,-sys_resource')
    SOFTNIC_MEMLOCK=rlimit prlimit "--memlock=$1" "${drop[@]}" "${@:2}"
}

# examples_of PAGE: its sh blocks as one script, aimed at the lab, without those marked "not run".
examples_of() {
    awk '/^<!-- not run/ { skip = 1 }
         /^```$/ { inside = skip = 0 }
         inside && !skip { print }
         /^```sh$/ { inside = 1 }' "$LAB_ROOT/docs/$1" |
        sed "s|http://s3.example.com:9000|$AWS_ENDPOINT_URL|g; s/my-bucket/lab/g"
}
