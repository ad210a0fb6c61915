#!/usr/bin/env bats
# Buffers of 9 GiB. It needs 10 GiB of memory and as much under $TMPDIR or /var/tmp.
# shellcheck disable=SC2154

bats_require_minimum_version 1.5.0
load ../lib/lab
load ../lib/buffer

setup_file() {
    buffer_setup_file
    use_cuda
}

teardown_file() {
    lab_stop
}

setup() {
    buffer_setup
    lab_faults fast-etag
}

teardown() {
    s3curl -X DELETE "$AWS_ENDPOINT_URL/lab/$key"
    buffer_teardown
}

# The stand-in's device memory is host memory too, so the first peak includes the buffer.
goes_up_in_parts_and_comes_back() {
    local size=$((9 << 30))
    program "new=$1:$size" fill=1 peak-mib name "put=$key" fill=2 "get=$key" expect=1 peak-mib
    prints "*" "0 200 $size 0" "0 200 $size 0" "*"
    echo "# $1: $((lines[3] - lines[0])) MiB of extra host memory" >&3
    is $((lines[3] - lines[0])) '<' 256
    is "$(lab_requests 'select(.op == "part" and .rdma_bytes > 0)' | wc -l)" '>' 2
    is "$(lab_stat rdma_put_bytes)" '>=' $size
    is "$(lab_stat rdma_get_bytes)" '>=' $size
    is "$(lab_stat http_put_bytes)" == 0
    is "$(lab_stat open_uploads)" == 0
}

@test "9 GiB of host memory" {
    goes_up_in_parts_and_comes_back host
}

@test "9 GiB of GPU memory, staged" {
    knob peermem off
    CUDA_STAND_IN_FAIL=cuMemGetHandleForAddressRange goes_up_in_parts_and_comes_back device
}
