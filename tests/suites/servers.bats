#!/usr/bin/env bats
# One suite for every dialect and every server's habits.
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load ../lib/transfer

teardown() {
    lab_stop
}

# meet DIALECT [PERSONALITY]
meet() {
    lab_start --dialect "$1"
    HABITS=(${2:+"personality=$2"})
    FILE=$(sample 21000001)
    start_afresh "${HABITS[@]}"
}

uploads_by_rdma() {
    start_afresh "${HABITS[@]}"
    put "$FILE" key
    went_up_by_rdma "$FILE"
    holds key "$FILE"
    start_afresh "${HABITS[@]}"
    S3SHUNT_SPLIT_ABOVE=8m put "$FILE" split
    went_up_by_rdma "$FILE"
    holds split "$FILE"
    nothing_was_harmed
}

downloads_by_rdma() {
    start_afresh "${HABITS[@]}"
    store "$FILE" key
    get key
    cmp "$OUT" "$FILE"
    came_down_by_rdma "$FILE"
    lab_reset
    get key -r 1000-15000999
    cmp "$OUT" <(tail -c +1001 "$FILE" | head -c 15000000)
    stat_is http_get_bytes -eq 0
    lab_reset
    get key -r 9000000-99999999
    cmp "$OUT" <(tail -c +9000001 "$FILE")
    stat_is rdma_get_bytes -ge 12000001
    for size in 0 100; do
        store "$(sample "$size")" short
        same_as_plain -r 0-8388607 "$(url short)"
    done
}

survives_faults() {
    for fault in decline ignore no-write short-write=1 short-read status=500; do
        store "$(sample 1000)" key
        start_afresh "${HABITS[@]}" "$fault"
        put "$FILE" key
        holds key "$FILE"
        stat_is open_uploads -eq 0
        [[ $S3SHUNT_ENDPOINTS == *trusted* ]] || stat_is empty_puts -eq 0
        get key
        cmp "$OUT" "$FILE"
        get key -r 0-21000000
        cmp "$OUT" "$FILE"
    done
}

passes() {
    export WITHOUT_REPORT=1
    export S3SHUNT_ENDPOINTS=${S3SHUNT_ENDPOINTS:-$AWS_ENDPOINT_URL}
    uploads_by_rdma
    downloads_by_rdma
    survives_faults
    [[ ! -e $SOFTNIC_DIR/violations ]]
}

@test "cuobj" {
    meet cuobj
    passes
}

@test "cuobj-suffix" {
    meet cuobj-suffix
    passes
}

@test "dell, without ;trusted" {
    meet dell
    passes
}

@test "rc" {
    meet rc
    passes
}

@test "NooBaa" {
    meet cuobj noobaa
    passes
}

@test "Ceph" {
    meet cuobj ceph
    passes
}

@test "AIStor" {
    meet cuobj aistor
    passes
}

@test "AIStor without a reply header on PUT, and with the suffix" {
    meet cuobj-suffix aistor-june
    passes
}

@test "FlashBlade" {
    meet cuobj flashblade
    passes
}

@test "versitygw's v3 branch" {
    meet rc versitygw-v3
    passes
}

@test "versitygw, which refuses parts and so needs ;trusted for uploads" {
    meet cuobj versitygw
    put "$FILE" key
    reason_is unproved
    stat_is rdma_put_bytes -eq 0
    nothing_was_harmed
    export S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;trusted"
    passes
}

@test "Ceph's cap is learnt once, and smaller uploads stay whole" {
    meet cuobj ceph
    shunted s3curl -f -T "$FILE" "$(url one)" -T "$FILE" "$(url two)" -T "$(sample 8M)" "$(url three)"
    stat_is http_put_bytes -eq 0
    [[ $(lab_requests -r 'select(.op == "put") | .target' | uniq | xargs) == '/lab/one /lab/three' ]]
}

@test "a client of another dialect falls back, and empties nothing" {
    for pair in cuobj:cuobj-suffix cuobj-suffix:cuobj cuobj:dell dell:cuobj rc:cuobj cuobj:rc; do
        meet "${pair%:*}"
        store "$(sample 1000)" key
        export S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;dialect=${pair#*:}"
        put "$FILE" key
        get key
        cmp "$OUT" "$FILE"
        stat_is rdma_put_bytes -eq 0
        nothing_was_harmed
    done
}

@test "a device without DC speaks rc by default" {
    meet rc
    unset S3SHUNT_ENDPOINTS
    SOFTNIC_DC=off put "$FILE" key
    went_up_by_rdma "$FILE"
}
