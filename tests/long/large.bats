#!/usr/bin/env bats
# Objects beyond what one token can name, and sizes at the edges of 32 bits.

load ../lib/transfer

setup() {
    lab_start
    start_afresh fast-etag
}

teardown() {
    lab_stop
    rm -f "$BATS_FILE_TMPDIR"/sample-*
}

# measured COMMAND...: a curl under the preload, whose peak resident size must stay under 256 MiB.
measured() {
    # shellcheck disable=SC2317 # s3curl calls it
    curl() {
        /usr/bin/time -f %M -o "$BATS_TEST_TMPDIR/peak" curl "$@"
    }
    shunted s3curl -f "$@"
    echo "# peak $(<"$BATS_TEST_TMPDIR/peak") KiB" >&3
    (($(<"$BATS_TEST_TMPDIR/peak") < 256 << 10))
}

moves_by_rdma() {
    local file
    file=$(sample "$1")
    (measured -T "$file" "$(url key)")
    went_up_by_rdma "$file"
    set -o pipefail
    measured "$(url key)" | cmp - "$file"
    came_down_by_rdma "$file"
}

@test "4200 MiB go up and down in bounded memory" {
    moves_by_rdma 4200M
}

@test "9 GiB do too, and a range across a part boundary is right" {
    local first=$(((8 << 30) - 5000000))
    moves_by_rdma 9G
    get key -r "$first-$((first + 9999999))"
    cmp "$OUT" <(tail -c +$((first + 1)) "$(sample 9G)" | head -c 10000000)
}

@test "sizes at the edges of 32 bits are right, accepted and declined" {
    for size in $((1 << 31)) $(((1 << 32) - 1)) $((1 << 32)); do
        start_afresh fast-etag
        moves_by_rdma "$size"
        start_afresh fast-etag decline
        put "$(sample "$size")" key
        shunted s3curl -f "$(url key)" | cmp - "$(sample "$size")"
        stat_is http_put_bytes -eq "$size"
        reason_is declined
        rm "$(sample "$size")"
    done
}

@test "with splitting out of the way, no token holds a wrapped size" {
    export S3SHUNT_SPLIT_ABOVE=8g S3SHUNT_MEMORY=8g
    for size in $(((1 << 32) - 65536)) $((1 << 32)); do
        start_afresh fast-etag
        put "$(sample "$size")" key
        went_up_by_rdma "$(sample "$size")"
        holds key "$(sample "$size")"
        rm "$(sample "$size")"
    done
}

@test "a stretch of HTTP leaves no sliver for a window" {
    local file
    file=$(sample $((288 * MIB + 3)))
    store "$file" key
    lab_faults decline,skip=8,times=1
    S3SHUNT_WINDOW=4m shunted s3curl -f "$(url key)" | { head -c 40M && sleep 2.5 && cat; } | cmp - "$file"
    stat_is declines -eq 1
}

@test "a server that caps a transfer at 1 GiB still gets a larger upload by RDMA" {
    lab_start --dialect rc
    start_afresh fast-etag personality=versitygw-v3
    S3SHUNT_SPLIT_ABOVE=8g S3SHUNT_MEMORY=8g put "$(sample 1100M)" key
    went_up_by_rdma "$(sample 1100M)"
    holds key "$(sample 1100M)"
}
