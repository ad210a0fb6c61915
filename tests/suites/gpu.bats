#!/usr/bin/env bats
# GPU memory, on softnic and the libcuda stand-in or, with LAB_GPU=real, the installed driver. softnic cannot register
# real GPU memory, so there every transfer is staged.
# shellcheck disable=SC2030,SC2031,SC2154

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
    export CUDA_STAND_IN_LOG=$PWD/calls
    touch calls
}

teardown() {
    buffer_teardown
}

needs_stand_in() {
    [[ ${LAB_GPU:-} != real ]] || skip "needs the GPU stand-in"
}

calls() {
    grep -cx "$1" calls || true
}

no_gpudirect() {
    knob dmabuf off
    knob peermem off
}

# Runs a scenario with GPUDirect, where there can be any, and staged.
both_ways() {
    if [[ ${LAB_GPU:-} != real ]]; then
        "$1" device
        lab_faults
        count_from_here
        rm -f enough
    fi
    no_gpudirect
    "$1" device
}

# The folder of NVIDIA's cuda.h.
toolkit_headers() {
    local folder
    for folder in {"${CUDA_HOME:-/usr/local/cuda}",/usr,"$HOME"/.cache/s3shunt/conda-cuda/targets/*}/include; do
        [[ ! -f $folder/cuda.h ]] || { echo "$folder" && return; }
    done
    return 1
}

@test "our declarations agree with NVIDIA's cuda.h" {
    headers=$(toolkit_headers) || skip "no GPU toolkit: scripts/setup conda-cuda installs its headers"
    cc -fsyntax-only -Wall -Werror -Wno-enum-int-mismatch -I"$LAB_ROOT" -isystem "$headers" \
        "$LAB_ROOT/tests/cuda/declarations.c"
}

@test "copies, checksums and contexts pass their unit tests on the real driver" {
    [[ ${LAB_GPU:-} == real ]] || skip "needs a real GPU"
    S3SHUNT_LOG=info run -0 "$LAB_BUILD/tests/cuda/memory_test"
    [[ $output != *'did not load the checksum kernel'* ]]
}

@test "an unaligned device buffer is registered by dma-buf, without peer memory" {
    needs_stand_in
    knob peermem off
    round_trip device
    went_by_rdma
    is "$(nic gpu_bytes)" '>=' $((2 * SIZE))
    is "$(calls cuMemcpyAsync)" == 0
    is "$(calls cuLaunchKernel)" == 1
    is "$(calls cuFlushGPUDirectRDMAWrites)" '>' 0
}

@test "without dma-buf it is registered as peer memory" {
    needs_stand_in
    knob dmabuf off
    round_trip device multi
    went_by_rdma
    is "$(nic gpu_bytes)" '>=' $((2 * SIZE))
}

@test "with neither it is staged through the pool, and not offered again" {
    no_gpudirect
    round_trip device
    went_by_rdma
    is "$(nic gpu_bytes)" == 0
    [[ ${LAB_GPU:-} == real ]] || is "$(calls cuMemGetHandleForAddressRange) + $(calls cuMemHostAlloc)" == 2
    round_trip device multi
}

@test "pinned, managed, pooled and mapped memory work" {
    for memory in pinned managed pooled mapped; do
        count_from_here
        round_trip $memory
        went_by_rdma
    done
}

@test "the option is honoured for small bodies, other hosts, no device and declines" {
    scenario_every_path device
}

@test "a range lands at the start of the buffer" {
    both_ways scenario_range
}

@test "an error or a 304 leaves the buffer as it was" {
    both_ways scenario_no_payload
}

@test "a short object leaves the rest as it was" {
    both_ways scenario_short_object
}

@test "a download that does not fit fails, and writes nothing past the end" {
    scenario_too_large device
}

@test "bytes that the server did not deliver are fetched again" {
    both_ways scenario_undelivered
}

@test "an upload that is corrupted on the way is refused, and sent again" {
    both_ways scenario_corrupt_upload
}

@test "the key is dead once a transfer has timed out or been removed" {
    scenario_late_write device
}

@test "a large staged upload goes in parts" {
    no_gpudirect
    scenario_split_upload device
}

@test "a device pointer in POSTFIELDS is never read by the CPU" {
    local fault
    for fault in '' decline; do
        lab_faults $fault
        program "new=device:$SMALL" load=small "put-fields=$key-small" "new=device:$SIZE" load=large "put-fields=$key"
        prints "0 200 $SMALL 0" "0 200 $SIZE 0"
        [[ $fault ]] || is "$(lab_stat http_put_bytes)" == "$SMALL"
        stored "$key-small" | cmp - small
        stored "$key" | cmp - large
    done
    S3SHUNT_ENDPOINTS=unlisted.invalid program "new=device:$SIZE" load=before multi "put-fields=$key" run
    prints "0 200 $SIZE 0"
    stored "$key" | cmp - before
}

@test "nor is it hashed by libcurl's signer" {
    # Whether the server accepts a signature without x-amz-content-sha256 is beside the point.
    program "new=device:$SIZE" no-headers "put-fields=$key" "new=device:$SMALL" "put-fields=$key"
    prints "0 *" "0 *"
}

@test "the last GPU's memory works from a new thread, and beside another GPU's context" {
    round_trip device threads
    went_by_rdma
    program gpu=-1 "new=device:$SIZE" name gpu=0 get=large gpu=none "put=$key"
    prints "0 200 $SIZE 0" "0 200 $SIZE 0"
    stored "$key" | cmp - large
    [[ ${LAB_GPU:-} == real ]] || is "$(nic gpu_bytes)" '>=' $((4 * SIZE))
}

@test "work on host memory neither loads nor initialises CUDA" {
    local steps=(get=large "put-fields=$key" cuda-state) fetched="0 200 $SIZE 0"
    program "new=host:$SIZE" name "${steps[@]}" load-cuda "${steps[@]}" fork handle=1 name "${steps[@]}"
    prints "$fetched" "$fetched" absent "$fetched" "$fetched" loaded "$fetched" "$fetched" loaded
    is "$(calls cuInit)" == 0
}

@test "a transfer comes after the work that the program has queued" {
    program "new=device:$SIZE" name load=before "put=$key" fill-later=q "put=$key" fill-later=r get=large save=after
    prints "0 200 $SIZE 0" "0 200 $SIZE 0" "0 200 $SIZE 0"
    stored "$key" | cmp - <(head -c "$SIZE" /dev/zero | tr '\0' q)
    cmp after large
}

@test "new memory at the same address is registered anew" {
    program "new=device:$SIZE" name "range=0-$((SIZE - 1))" get=large get=large renew get=large save=after
    prints "0 206 $SIZE 0" "0 206 $SIZE 0" "0 206 $SIZE 0"
    cmp after large
    is "$(lab_stat http_get_bytes)" == 0
    [[ ${LAB_GPU:-} == real ]] || is "$(nic registrations)" == 2
}

@test "where GPUDirect registers and then fails, transfers are staged and ACS is mentioned once" {
    needs_stand_in
    knob gpudirect off
    local first refused='sh=softnic-stat refusals'
    for first in get=large "put=$key"; do
        count_from_here
        program "new=device:$SIZE" name load=large "$first" "$refused" get=large "put=$key" \
            "new=device:$SIZE" name "get=$key" "$refused" save=after
        cmp after large
        is "${lines[1]}" '>' "$(jq .refusals softnic-before)"
        prints "0 200 $SIZE 0" "${lines[1]}" "0 200 $SIZE 0" "0 200 $SIZE 0" "0 200 $SIZE 0" "${lines[1]}"
        went_by_rdma
        is "$(grep -c 'ACS.*IOMMU' <<<"$stderr")" == 1
    done
}

@test "a direct upload in parts that can neither go on nor be staged ends over HTTP" {
    needs_stand_in
    cat large before large >long
    # The probe's part and the first one pass.
    lab_faults personality=ceph status=500,op=part,skip=2,times=2
    S3SHUNT_MEMORY=31m S3SHUNT_DEPTH=1 program "new=device:$((3 * SIZE))" name load=long "put=$key"
    prints "0 200 $((3 * SIZE)) 0"
    is "$(nic gpu_bytes)" '>' 0
    is "$(lab_stat open_uploads)" == 0
    lab_faults
    stored "$key" | cmp - long
}

@test "a failed allocation or copy is a CURLcode with a message, and stores nothing" {
    needs_stand_in
    local failing fault
    for failing in cuMemHostAlloc cuEventSynchronize; do
        for fault in '' decline; do
            no_gpudirect
            lab_faults $fault
            CUDA_STAND_IN_FAIL=$failing program "new=device:$SIZE" name get=large get=small "put=$key"
            prints "23 *CUDA_ERROR_OUT_OF_MEMORY" "23 *CUDA_ERROR_OUT_OF_MEMORY" "26 *CUDA_ERROR_OUT_OF_MEMORY"
            run ! stored "$key"
        done
    done
}

@test "without the checksum kernel the upload is still direct and checked" {
    needs_stand_in
    CUDA_STAND_IN_FAIL=cuModuleLoadData scenario_corrupt_upload device
    is "$(nic gpu_bytes)" '>=' "$SIZE"
}

@test "memory that is freed, too short, or a parent's is a CURLcode with a message" {
    program "new=device:$SIZE" "name=0:$((SIZE + 1))" get=large name free get=large "put=$key" \
        "new=device:$SIZE" name fork get=large
    prints "[1-9]*allocation ends*" "[1-9]*neither readable*" "[1-9]*neither readable*" "[1-9]*neither readable*"
}

@test "the manual's CUDA example works" {
    local include=(-I"$LAB_ROOT" -I"$LAB_ROOT/tests/cuda/include")
    ! headers=$(toolkit_headers) || include=(-isystem "$headers")
    example 2 example.c
    cc -Wall -Wextra -Werror -I"$LAB_ROOT/preload" "${include[@]}" example.c -lcurl -L"$LAB_BUILD/tests/cuda" -lcuda \
        -o example
    run -0 shunted ./example "$AWS_ENDPOINT_URL/lab/$key"
    went_by_rdma
}

@test "staging is timed beside a whole-object host copy" {
    if [[ ${LAB_GPU:-} == real ]]; then
        "$LAB_ROOT/tests/cuda/time-staging" >table
        sed 's/^/# /' table >&3
    else
        "$LAB_ROOT/tests/cuda/time-staging" $((4 * MIB)) 1 >table
    fi
    is "$(grep -c '^| \(GET\|PUT\) ' table)" == 8
}
