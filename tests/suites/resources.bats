#!/usr/bin/env bats
# Missing, scarce and failing resources, as a program meets them.

load ../lib/transfer

setup() {
    lab_start
    start_afresh
    FILE=$(sample 24M)
    store "$FILE" key
}

teardown() {
    lab_stop
}

runs_as_before() {
    run put "$FILE" other
    [[ $status == 0 ]]
    get key
    cmp "$OUT" "$FILE"
    holds other "$FILE"
    stat_is token_requests -eq 0
    reason_is "$1"
}

@test "the library needs only libc, and exports only its hooks" {
    [[ ! $LAB_SANITIZER ]] || skip "a sanitizer adds its own"
    [[ $(readelf -d "$LAB_PRELOAD" | grep -oP 'NEEDED.*\[\K[^]]+' | xargs) == libc.so.6 ]]
    diff <(nm -D --defined-only "$LAB_PRELOAD" | cut -d ' ' -f 3 | sort) \
        <(grep -ohP '^HOOK .*?\K\w+(?=\()' "$LAB_ROOT"/preload/*.c | sort)
}

@test "with no device programs run as before" {
    SOFTNIC_DEVICES=0 runs_as_before no-device
}

@test "with no libibverbs programs run as before" {
    echo 'not a library' >"$BATS_TEST_TMPDIR/libibverbs.so.1"
    LD_LIBRARY_PATH=$BATS_TEST_TMPDIR runs_as_before no-libibverbs
}

@test "with another endpoint configured, or the mode off, programs run as before" {
    S3SHUNT_ENDPOINTS=localhost:1 runs_as_before endpoint-not-listed
    S3SHUNT_MODE=off runs_as_before off
}

@test "with no endpoint configured programs run as before" {
    local address=$AWS_ENDPOINT_URL
    AWS_ENDPOINT_URL='' shunted s3curl -f "$address/lab/key" | cmp - "$FILE"
    stat_is token_requests -eq 0
}

@test "a bad setting gets one message, and the program goes on over HTTP" {
    S3SHUNT_MIN_SIZE=plenty runs_as_before bad-setting
    [[ ${#lines[@]} == 1 && $output == *S3SHUNT_MIN_SIZE* ]]
}

@test "a process that moves only small bodies loads nothing, opens no device and starts no thread" {
    local address trace=$BATS_TEST_TMPDIR/trace
    address=$(url small)
    strace -f -o "$trace" -e trace=openat,clone,clone3 -E "LD_PRELOAD=${LAB_SANITIZER:+$LAB_SANITIZER:}$LAB_PRELOAD" \
        -E ASAN_OPTIONS=detect_leaks=0 curl -q -fsS -T "$(sample 1000)" "$address" -o "$OUT" "$address"
    reason_is small
    run grep -E 'clone|libibverbs|libmlx5|librdmacm|libcuda|softnic/.*= [0-9]' "$trace"
    ((status == 1))
}

@test "a tiny memlock limit gives HTTP, one message that names it, and no attempt for each request" {
    SOFTNIC_MEMLOCK=65536 run shunted s3curl -f -r 0-1999999 -o "$OUT" "$(url key)?x-id=[1-100]"
    [[ $status == 0 && ${#lines[@]} == 1 && $output == *memlock* ]]
    stat_is http_get_bytes -eq 200000000
    (($(softnic_stat registration_attempts) < 10))
}

@test "a small memlock limit gives smaller windows and parts" {
    SOFTNIC_MEMLOCK=$((2 * MIB)) get key
    cmp "$OUT" "$FILE"
    came_down_by_rdma "$FILE"
    SOFTNIC_MEMLOCK=$((8 * MIB)) put "$FILE" other
    went_up_by_rdma "$FILE"
    holds other "$FILE"
}

@test "an exhausted pool holds up no transfer" {
    export S3SHUNT_MEMORY=20m
    shunted s3curl -f -Z --parallel-immediate -T "$FILE" "$(url 'copy[1-12]')"
    shunted s3curl -f -Z --parallel-immediate -o "$OUT#1" "$(url 'copy[1-12]')"
    for i in {1..12}; do
        cmp "$OUT$i" "$FILE"
    done
    stat_is rdma_put_bytes -gt 0
    (($(softnic_stat peak_bytes) <= 20 * MIB))
    nothing_was_harmed
}

@test "windows spread over the rails" {
    echo 2 >"$SOFTNIC_DIR/devices"
    get key
    cmp "$OUT" "$FILE"
    (($(softnic_stat bytes_written mlx5_0) > 0 && $(softnic_stat bytes_written mlx5_1) > 0))
}

@test "a dead rail costs no byte over HTTP, even when it is the local one" {
    echo 2 >"$SOFTNIC_DIR/devices"
    echo 0 >"$SOFTNIC_DIR/mlx5_0.numa"
    echo off >"$SOFTNIC_DIR/mlx5_0.reachable"
    put "$FILE" other
    went_up_by_rdma "$FILE"
    get other -r 0-25165823
    cmp "$OUT" "$FILE"
    stat_is http_get_bytes -eq 0
    stat_is rdma_failures -gt 0
}
