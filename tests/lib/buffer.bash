# What the suites of S3SHUNT_OPT_BUFFER share. Each scenario takes a kind of memory, as tests/cuda/own_buffer spells it.
# shellcheck shell=bash disable=SC2154 # bats sets output and lines

MIB=$((1 << 20))
SIZE=$((10 * MIB + 77)) # two windows, and no whole number of pages
SMALL=5000

use_cuda() {
    [[ ${LAB_GPU:-} == real ]] || export LD_LIBRARY_PATH=$LAB_BUILD/tests/cuda:$LD_LIBRARY_PATH
}

buffer_setup_file() {
    lab_start
    cd "$BATS_FILE_TMPDIR" || return
    head -c $SIZE /dev/urandom >large
    head -c $SIZE /dev/urandom >before
    head -c $SMALL /dev/urandom >small
    s3curl -f -T '{large,small}' "$AWS_ENDPOINT_URL/lab/"
}

buffer_setup() {
    cd "$BATS_TEST_TMPDIR" || return
    ln -s "$BATS_FILE_TMPDIR"/{large,small,before} .
    key=key-$BATS_TEST_NUMBER
    export PATH=$LAB_BUILD/tests/softnic:$PATH S3SHUNT_REPORT=$PWD/report
    rm -f "$SOFTNIC_DIR"/{dmabuf,peermem,gpudirect,devices,memlock,violations}
    lab_faults
    count_from_here
}

buffer_teardown() {
    ! cat report 2>/dev/null || echo
    lab_stop
    ! cat "$SOFTNIC_DIR/violations" 2>/dev/null
}

count_from_here() {
    lab_reset
    softnic-stat >softnic-before
}

knob() {
    echo "$2" >"$SOFTNIC_DIR/$1"
}

# is ACTUAL OPERATOR EXPECTED, on numbers.
is() {
    local comparison="$*"
    ((comparison)) || { echo "expected $2 $3, got $1" >&2 && return 1; }
}

# Growth of one of softnic's counters.
nic() {
    echo $(($(softnic-stat "$1") - $(jq ".$1" softnic-before)))
}

# Runs the steps, preloaded. The program must end normally.
program() {
    run -0 --separate-stderr shunted timeout 300 "$LAB_BUILD/tests/cuda/own_buffer" "$@"
}

# prints LINE...: what the last program printed. Each may be a pattern.
prints() {
    local IFS=$'\n'
    # shellcheck disable=SC2053
    [[ $output == $* ]] || { printf 'expected:\n%s\ngot:\n%s\n%s\n' "$*" "$output" "$stderr" >&2 && return 1; }
}

stored() {
    s3curl -f "$AWS_ENDPOINT_URL/lab/$1"
}

# piece FILE OFFSET [LENGTH]
piece() {
    dd if="$1" iflag=skip_bytes,count_bytes bs=1M skip="$2" count="${3:-$SIZE}" status=none
}

# The payload of an upload and of a download went by RDMA. The download's first request may have brought a little.
went_by_rdma() {
    is "$(lab_stat rdma_put_bytes)" '>=' "$SIZE"
    is "$(lab_stat rdma_get_bytes)" '>=' "$SIZE"
    is "$(lab_stat http_put_bytes)" == 0
}

went_by_http() {
    is "$(lab_stat rdma_put_bytes)" == 0
    is "$(lab_stat rdma_get_bytes)" == 0
}

# round_trip MEMORY [STEP]...: up from an unaligned buffer and down into it, with the steps before each transfer.
round_trip() {
    local after=()
    [[ " $* " != *' multi '* ]] || after=(run)
    cat <(piece before 0 3) large <(piece before 0 5) >padded
    cat <(piece before 0 3) before <(piece before 0 5) >other
    program "new=$1:$((SIZE + 8))" "name=3:$SIZE" "${@:2}" load=padded "put=$key" "${after[@]}" \
        load=other "get=$key" "${after[@]}" save=after
    prints "0 200 $SIZE 0" "0 200 $SIZE 0"
    cmp after padded
}

scenario_every_path() {
    program "new=$1:$SMALL" name load=small "put=$key" fill=1 "get=$key" save=after
    prints "0 200 $SMALL 0" "0 200 $SMALL 0"
    cmp after small
    S3SHUNT_ENDPOINTS=unlisted.invalid round_trip "$1"
    S3SHUNT_ENDPOINTS=unlisted.invalid round_trip "$1" multi
    S3SHUNT_MODE=off round_trip "$1"
    SOFTNIC_DEVICES=0 round_trip "$1"
    is "$(lab_stat token_requests)" == 0
    lab_faults decline
    round_trip "$1"
    round_trip "$1" multi
    lab_faults ignore
    round_trip "$1"
    went_by_http
    is "$(lab_stat empty_puts)" == 0
}

scenario_range() {
    local length=$((9 * MIB + 1))
    program "new=$1:$SIZE" name load=before "range=1000-$((1000 + length - 1))" get=large save=after \
        load=before range=7-16 get=large save=after-short
    prints "0 206 $length 0" "0 206 10 0"
    cmp after <(piece large 1000 $length && piece before $length)
    cmp after-short <(piece large 7 10 && piece before 10)
    is "$(lab_stat rdma_get_bytes)" '>=' $length
    is "$(lab_stat http_get_bytes)" == 10
}

scenario_no_payload() {
    local etag
    etag=$(s3curl -fI "$AWS_ENDPOINT_URL/lab/large" | tr -d '\r' | sed -n 's/^etag: //Ip')
    # The first download makes the later ones expect a large object.
    program "new=$1:$SIZE" name get=large load=before get=absent "range=0-$((SIZE - 1))" get=absent \
        "header=If-None-Match: $etag" get=large save=after
    prints "0 200 $SIZE 0" "0 404 [1-9]* [1-9]*" "0 404 [1-9]* [1-9]*" "0 304 0 0"
    cmp after before
}

scenario_short_object() {
    local length=$((3 * MIB + 5))
    piece large 0 $length | s3curl -f -X PUT --data-binary @- "$AWS_ENDPOINT_URL/lab/$key"
    program "new=$1:$SIZE" name get=large load=before "get=$key" save=after \
        load=before "range=0-$((SIZE - 1))" "get=$key" save=after-range load=before get=small save=after-small
    prints "0 200 $SIZE 0" "0 200 $length 0" "0 206 $length 0" "0 206 $SMALL 0"
    cmp after <(piece large 0 $length && piece before $length)
    cmp after-range after
    cmp after-small <(cat small && piece before $SMALL)
}

scenario_too_large() {
    local room=$((SIZE - 1)) fault
    for fault in '' decline; do
        lab_faults $fault
        program "new=$1:$SIZE" load=before "name=0:$room" get=large "range=0-$room" get=large save=after \
            load=before "name=0:$((SMALL - 1))" get=small save=after-small
        prints "63 200 *buffer*" "63 206 *buffer*" "63 206 *buffer*"
        cmp -i $room after before
        cmp -i $((SMALL - 1)) after-small before
    done
}

scenario_undelivered() {
    local fault
    for fault in no-write hole short-write short-write=1; do
        lab_faults $fault
        program "new=$1:$SIZE" name load=before "range=0-$((SIZE - 1))" get=large save=after
        prints "0 206 $SIZE 0"
        cmp after large
    done
}

scenario_corrupt_upload() {
    lab_faults corrupt,op=put
    round_trip "$1"
    is "$(lab_requests 'select(.op == "put" and .has_token and .status == 400)' | wc -l)" '>' 0
}

scenario_split_upload() {
    S3SHUNT_SPLIT_ABOVE=6M round_trip "$1"
    went_by_rdma
    is "$(lab_stat open_uploads)" == 0
}

# late_writes_step COUNT: a step that waits until the server has tried that many.
late_writes_step() {
    echo "sh=for _ in \$(seq 100); do curl -qs $AWS_ENDPOINT_URL/_lab/stats |
        jq -e '.late_writes_landed + .late_writes_refused >= $1' >/dev/null && exit; sleep 0.1; done; false"
}

scenario_late_write() {
    local steps=("new=$1:$SIZE" name load=before "range=0-$((4 * MIB - 1))")
    lab_faults late-write=1000,first=stall,times=1
    program "${steps[@]}" timeout=500 get=large "$(late_writes_step 1)" save=after
    prints "28 *"
    cmp after before

    lab_faults late-write=1000,first=stall,times=1
    (sleep 0.5 && touch enough) &
    program "${steps[@]}" multi get=large run=enough "$(late_writes_step 2)" save=after
    prints "81 *"
    cmp after before
    is "$(lab_stat late_writes_landed)" == 0
}

# example N FILE: the Nth C listing of the manual's page.
example() {
    awk -v wanted="$1" '/^```/ { inside = $0 == "```c" && ++seen == wanted; next } inside' \
        "$LAB_ROOT/docs/zero-copy.md" >"$2"
}
