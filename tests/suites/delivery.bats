#!/usr/bin/env bats
# No byte reaches the program that the server did not write, and no download mixes two versions.

load ../lib/transfer

setup_file() {
    lab_start
}

teardown_file() {
    lab_stop
}

setup() {
    start_afresh
    FILE=$(sample 40000003)
    store "$FILE" key
}

# survives FAULT: whole and ranged, when the first windows meet it and when only later ones do.
survives() {
    local selector
    for selector in '' ,skip=3 ,skip=2,times=1; do
        lab_faults "$1$selector"
        get key
        cmp "$OUT" "$FILE"
        get key -r 7-39999999
        cmp "$OUT" <(tail -c +8 "$FILE" | head -c 39999993)
    done
    [[ -n $(lab_requests 'select(.faults | length > 0)') ]]
}

@test "success without writing" {
    survives no-write
    jq -se 'any(.reason == "undelivered")' "$S3SHUNT_REPORT"
}

@test "a write that stops short, by one byte or by many" {
    survives short-write=1
    survives short-write=7
    survives short-write=100000
}

@test "a hole in the middle" {
    survives hole
}

@test "a count that is too low" {
    survives short-count
}

@test "resets and errors" {
    survives reset=before
    survives reset=after
    survives status=500
    survives status=403
}

@test "malformed and oversized replies" {
    for kind in text overflow twice range body not-http; do
        survives "bad-reply=$kind"
    done
    survives huge-header=300000
}

@test "a missing count is made up for by the sentinels" {
    lab_faults no-count
    get key
    cmp "$OUT" "$FILE"
    came_down_by_rdma "$FILE"
}

@test "a late write finds its key dead" {
    lab_faults late-write=200,skip=2,times=1
    shunted s3curl -f --rate 2/s -o "$OUT" "$(url key)" -o "$OUT.2" "$(url key)" -o "$OUT.3" "$(url key)"
    cmp "$OUT" "$FILE"
    cmp "$OUT.2" "$FILE"
    cmp "$OUT.3" "$FILE"
    late_write_was_refused
}

@test "a token is not sent again when its connection dies, so the first request cannot write late" {
    lab_faults late-write=100,first=reset,skip=6,times=1
    S3SHUNT_WINDOW=4m shunted s3curl -f -r 0-40000002 "$(url key)" | { head -c 20M && sleep 0.3 && cat; } | cmp - "$FILE"
    late_write_was_refused
}

@test "a download sits out a long run of 503s" {
    lab_faults status=503,code=SlowDown,on=all,skip=2,times=14
    S3SHUNT_DEPTH=1 get key -r 0-40000002
    cmp "$OUT" "$FILE"
}

@test "an object replaced in mid-download ends as a cut connection would" {
    lab_faults overwrite,skip=4
    run get key
    ((status == 18))
    [[ -s $OUT ]]
    cmp -n "$(stat -c %s "$OUT")" "$OUT" "$FILE"
}

@test "in a versioned bucket the old version is finished" {
    lab_faults versioned
    store "$FILE" kept
    lab_faults versioned overwrite,skip=4
    get kept
    cmp "$OUT" "$FILE"
    stat_is overwrites -eq 1
    stat_is rdma_get_bytes -ge $((28 * MIB))
}

@test "an object replaced before the first window comes from the program's own request" {
    lab_faults overwrite,skip=0
    S3SHUNT_DEPTH=1 get key
    cmp "$OUT" "$FILE"
    stat_is overwrites -eq 1
}

@test "one that is replaced after its HEAD still comes by RDMA" {
    store "$(sample 23000000)" other
    # The first object stays on HTTP, so that the first token is the second's.
    lab_faults weak-etag,times=1 overwrite,skip=0 delay=300,on=token,times=1
    S3SHUNT_DEPTH=1 shunted s3curl -f -o "$OUT" "$(url other)" -o "$OUT.2" "$(url key)"
    stat_is overwrites -eq 1
    stat_is rdma_get_bytes -ge 40000003
    reason_is rdma
    holds key "$OUT.2"
}

@test "ranges are never joined without a strong ETag or a version id" {
    for fault in weak-etag no-etag; do
        start_afresh "$fault"
        get key
        cmp "$OUT" "$FILE"
        stat_is token_requests -eq 0
        reason_is no-version
        get key -r 0-29999999
        cmp -n 30000000 "$OUT" "$FILE"
        stat_is http_get_bytes -eq 70000003
    done
}

@test "a version id binds ranges where the ETag cannot" {
    lab_faults versioned
    store "$FILE" kept
    lab_faults versioned weak-etag overwrite,skip=2
    get kept
    cmp "$OUT" "$FILE"
    came_down_by_rdma "$FILE"
}

@test "the HTTP that stands in for a window resumes where it was cut" {
    lab_faults decline,skip=3 cut=3000000,on=plain,skip=1,times=2
    get key
    cmp "$OUT" "$FILE"
    (($(lab_requests 'select(.range and (.has_token | not))' | wc -l) == 3))
}

@test "a token never follows a redirect, and HEAD carries none" {
    lab_faults redirect
    get key -L -r 0-9999999
    cmp -n 10000000 "$OUT" "$FILE"
    stat_is token_requests -gt 0
    stat_is redirected_tokens -eq 0
    start_afresh
    shunted s3curl -fI "$(url key)" | grep -i 'content-length: 40000003'
    stat_is token_requests -eq 0
}

@test "after a large object the next is led by HEAD, and no connection is dropped" {
    store "$(sample 23000000)" other
    shunted s3curl -f -o "$OUT" "$(url key)" -o "$OUT.2" "$(url other)" -o "$OUT.3" "$(url key)"
    cmp "$OUT.2" "$(sample 23000000)"
    cmp "$OUT.3" "$FILE"
    (($(lab_requests 'select(.op == "get" and (.has_token | not))' | wc -l) == 1))
    (($(lab_requests 'select(.op == "head")' | wc -l) == 2))
}

# get_in_turn SIZE...: one process fetches an object of each size, all of which must arrive whole.
get_in_turn() {
    local size arguments=()
    for size; do
        store "$(sample "$size")" "$size"
        arguments+=(-o "$OUT.$size" "$(url "$size")")
    done
    shunted s3curl -f "${arguments[@]}"
    for size; do
        cmp "$OUT.$size" "$(sample "$size")"
    done
}

@test "objects of varying size take HEAD and one exact window each" {
    S3SHUNT_WINDOW=64m get_in_turn 35000000 36000000 34000000 37000000
    [[ $(tail -n 2 "$S3SHUNT_REPORT" | jq -r '.bytes - .rdma_bytes' | xargs) == "0 0" ]]
    # The last word of one window in 256 is fetched again.
    [[ $(lab_requests 'select(.has_token and (.range | test("=0-")))' | tail -n 2 | jq -r .range | xargs) == \
        "bytes=0-33999999 bytes=0-36999999" ]]
    (($(lab_requests 'select(.op == "head")' | wc -l) == 3))
}

@test "objects of varying size stay on HTTP where waiting for HEAD would take longer" {
    lab_faults delay=50
    get_in_turn 3000000 4000000 2000000 5000000
    [[ $(tail -n 2 "$S3SHUNT_REPORT" | jq -r .reason | xargs) == "under-way under-way" ]]
    (($(lab_requests 'select(.op == "head")' | wc -l) == 1))
    S3SHUNT_MODE=require get_in_turn 3000000 4000000 2000000 5000000
    (($(lab_requests 'select(.op == "head")' | wc -l) == 3))
}

@test "ranges that keep passing the end of small objects stop carrying tokens, until one is filled" {
    store "$(sample 5000)" small
    shunted s3curl -f -r 0-3999999 -o "$OUT.small#1" "$(url small)?x-id=[1-6]" -o "$OUT#1" "$(url key)?x-id=[1-2]"
    cmp "$OUT.small6" "$(sample 5000)"
    cmp "$OUT"1 <(head -c 4000000 "$FILE")
    cmp "$OUT"2 "$OUT"1
    (($(lab_requests 'select(.has_token and (.target | test("/small")))' | wc -l) == 2))
    (($(lab_requests 'select((.has_token | not) and (.target | test("/key")))' | wc -l) == 1))
    stat_is rdma_get_bytes -ge 4000000
}

@test "of many downloads that start together, only one begins over HTTP" {
    shunted s3curl -f -Z --parallel-immediate -o "$OUT#1" "$(url key)?x-id=[1-6]"
    for i in {1..6}; do
        cmp "$OUT$i" "$FILE"
    done
    (($(lab_requests 'select(.op == "get" and (.has_token | not))' | wc -l) == 1))
}

@test "a server that goes away in mid-download gives a cut connection's error" {
    lab_start
    store "$FILE" key
    set -o pipefail
    download() {
        shunted s3curl -f "$(url key)" | { head -c 1M >/dev/null && lab_control POST 'restart?down=3000' && sleep 0.2 && wc -c; }
    }
    run download
    ((status == 18))
    lab_stop
}

@test "a 503 narrows the windows in flight and is no decline" {
    S3SHUNT_WINDOW=1m
    export S3SHUNT_WINDOW
    lab_faults slow-down=1 delay=5
    get key -r 0-39999999
    cmp -n 40000000 "$OUT" "$FILE"
    stat_is slow_downs -gt 0
    stat_is slow_downs -lt 39
    stat_is http_get_bytes -le $((2 * MIB))
}

@test "a decline is remembered, and tried again later" {
    lab_faults decline,times=1
    shunted s3curl -f --rate 4/s -r 0-1999999 -o "$OUT#1" "$(url key)?x-id=[1-12]"
    [[ $(jq -r .reason "$S3SHUNT_REPORT" | uniq | xargs) == 'declined rdma' ]]
    (($(jq -s 'map(select(.reason == "declined" and .requests == 0)) | length' "$S3SHUNT_REPORT") >= 2))
}

@test "require mode fails a large download in place of falling back, and leaves the rest alone" {
    export S3SHUNT_MODE=require
    store "$(sample 1000)" small
    get key
    came_down_by_rdma "$FILE"
    lab_faults decline
    run get key
    ((status == 56))
    [[ $output == *'RDMA is required'* ]]
    run get key -r 0-9999999
    ((status == 56))
    get small -r 0-9999999
    run get missing -r 0-9999999
    ((status == 22))
}
