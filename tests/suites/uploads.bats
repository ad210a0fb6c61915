#!/usr/bin/env bats
# No object is emptied, the fallback always works, and no upload of ours is left open.
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load ../lib/transfer

setup_file() {
    lab_start
}

teardown_file() {
    lab_stop
}

setup() {
    start_afresh
    FILE=$(sample 30000001)
    store "$(sample 1000)" key
}

teardown() {
    lab_stop
}

# Uploads from a pipe, with its length stated. Unsigned, since curl 7.88 signs a removed header wrongly.
put_piped() {
    stream 30000001 | shunted curl -q -fsS -T - -H 'Content-Length: 30000001' -H 'Transfer-Encoding:' "$(url key)"
}

@test "the proof comes before the first empty PutObject, and is made once" {
    shunted s3curl -f -T "$FILE" "$(url key)" -T "$FILE" "$(url other)"
    [[ $(lab_requests -r .op | xargs) == 'abort create part abort put put' ]]
    stat_is http_put_bytes -eq 0
    holds key "$FILE"
    nothing_was_harmed
}

@test "each way of refusing a proved upload ends in a replay, even from a pipe" {
    for fault in decline status={400,403,500,501,502,503} reset=before reset=after short-read corrupt redirect \
        bad-reply={text,overflow,not-http}; do
        store "$(sample 1000)" key
        start_afresh "$fault,op=put"
        put_piped
        [[ -n $(lab_requests 'select(.op == "put" and .has_token)') ]]
        holds key "$FILE"
        nothing_was_harmed
    done
}

@test "an object emptied after the proof is repaired under If-Match, and the proof is withdrawn" {
    lab_faults ignore,op=put no-checksum-check
    run shunted s3curl -f -w '%header{etag}\n' -T "$FILE" "$(url key)" -T "$FILE" "$(url other)"
    [[ ${lines[-1]} == "${lines[-2]}" && ${lines[-1]} == "\"$(md5sum <"$FILE" | cut -c 1-32)\"" ]]
    stat_is empty_puts -eq 1
    lab_requests -r '.headers["if-match"] // empty' | grep d41d8cd98f00b204e9800998ecf8427e
    holds key "$FILE"
}

@test "the repair goes ahead even when RDMA is required" {
    lab_faults ignore,op=put no-checksum-check
    S3SHUNT_MODE=require put "$FILE" key
    holds key "$FILE"
    lab_faults ignore,op=put no-checksum-check reset=after,op=put
    S3SHUNT_MODE=require put "$FILE" key
    holds key "$FILE"
}

@test "an emptied object is repaired even when the program times out first" {
    lab_faults ignore,op=put no-checksum-check stall=4000,when=after,op=put,on=token
    run put "$FILE" key --max-time 2
    ((status == 28))
    stat_is empty_puts -eq 1
    holds key "$FILE"
}

@test "the repair does not overwrite what another writer has stored since" {
    lab_faults ignore,op=put no-checksum-check stall=2500,when=after,op=put
    put "$FILE" key &
    for _ in {1..100}; do
        [[ $(s3curl -f "$(url key)" | wc -c) != 0 ]] || break
        sleep 0.02
    done
    store "$(sample 2000)" key
    wait $!
    holds key "$(sample 2000)"
}

@test "a conditional PutObject and one with Content-MD5 carry no token" {
    put "$FILE" fresh -H 'If-None-Match: *'
    reason_is conditional
    put "$FILE" key -H "Content-MD5: $(openssl md5 -binary "$FILE" | base64)"
    reason_is content-md5
    stat_is token_requests -eq 0
}

@test "a payload hash stays on HTTP where the server would not check it" {
    lab_faults no-checksum-check
    put "$FILE" key -H "x-amz-content-sha256: $(sha256sum <"$FILE" | cut -c 1-64)"
    reason_is payload-hash
    stat_is http_put_bytes -eq 30000001
    nothing_was_harmed
}

@test "an upload gains a CRC64NVME that the program does not see" {
    [[ $(put "$FILE" key -D -) != *checksum* ]]
    s3curl -fI -H 'x-amz-checksum-mode: ENABLED' "$(url key)" | grep -i x-amz-checksum-crc64nvme
}

@test "require mode fails a large upload before it stores anything" {
    lab_faults decline
    S3SHUNT_MODE=require run put "$FILE" key
    ((status == 55))
    holds key "$(sample 1000)"
    S3SHUNT_MODE=require put "$(sample 2000)" key
}

@test "a part that is refused goes over HTTP" {
    export S3SHUNT_SPLIT_ABOVE=8m
    for fault in decline ignore status=500 reset=after corrupt; do
        start_afresh "$fault,op=part,skip=3"
        put_piped
        stat_is rdma_put_bytes -ge $((16 * MIB))
        stat_is http_put_bytes -gt 0
        holds key "$FILE"
        nothing_was_harmed
    done
}

@test "a split upload that fails at its start is replayed as the PutObject that it was" {
    export S3SHUNT_SPLIT_ABOVE=8m
    for fault in decline,op=part,skip=1 status=403,op=create,skip=1; do
        start_afresh "$fault"
        put_piped
        stat_is http_put_bytes -eq 30000001
        s3curl -fI "$(url key)" | grep "$(md5sum <"$FILE" | cut -c 1-32)"
        nothing_was_harmed
    done
}

@test "a split upload that fails later returns the failure and aborts" {
    export S3SHUNT_SPLIT_ABOVE=8m
    for fault in complete-error status=400,op=complete status=403,op=part,on=all,skip=3 reset,op=part,on=all,skip=3; do
        start_afresh "$fault"
        run put "$FILE" key
        ((status != 0))
        holds key "$(sample 1000)"
        nothing_was_harmed
    done
}

@test "a Complete that fails once is tried again" {
    lab_faults complete-error,times=1
    S3SHUNT_SPLIT_ABOVE=8m put "$FILE" key
    went_up_by_rdma "$FILE"
    holds key "$FILE"
}

@test "a Complete whose reply is lost is settled by the object's CRC" {
    lab_faults reset=after,op=complete,times=1
    S3SHUNT_SPLIT_ABOVE=8m put "$FILE" fresh-split -H 'If-None-Match: *'
    went_up_by_rdma "$FILE"
    holds fresh-split "$FILE"
}

@test "a split upload sits out a long run of 503s" {
    lab_faults status=503,code=SlowDown,op=part,on=all,skip=4,times=14
    S3SHUNT_DEPTH=1 S3SHUNT_SPLIT_ABOVE=8m put "$FILE" key
    holds key "$FILE"
    nothing_was_harmed
}

@test "a silent server holds up a time-out only briefly" {
    lab_start
    lab_faults stall=20000,op=create
    run timeout 15 bash -c "$(declare -f put shunted s3curl url); put $FILE key --max-time 1"
    ((status == 28))
    [[ $output == *'may stay open'* ]]
}

@test "a stalled token request leaves time for HTTP" {
    lab_start
    lab_faults stall=20000,op=put+get
    put "$(sample 2M)" key --max-time 3
    get key --max-time 3
    cmp "$OUT" "$(sample 2M)"
    reason_is rdma-failed
}

@test "a time-out aborts a split upload, also while it is being created" {
    export S3SHUNT_SPLIT_ABOVE=8m
    for fault in stall=1500,op=part,on=all,skip=2 stall=1500,when=after,op=create,skip=1 stall=1500,when=after,op=create; do
        start_afresh "$fault"
        run put "$FILE" key --max-time 1
        ((status == 28))
        nothing_was_harmed
    done
    holds key "$(sample 1000)"
}

@test "each header of a split upload reaches the right call" {
    local key=x-amz-server-side-encryption-customer
    S3SHUNT_SPLIT_ABOVE=8m put "$FILE" key -H "$key-algorithm: AES256" -H 'x-amz-acl: private' -H 'x-amz-meta-a: b' \
        -H "If-Match: \"$(md5sum <"$(sample 1000)" | cut -c 1-32)\""
    carriers() {
        lab_requests -r "select(.headers[\"$1\"]) | .op" | sort -u | xargs
    }
    [[ $(carriers "$key-algorithm") == 'complete create part' ]]
    [[ -z $(lab_requests "select(.op == \"part\" and (.headers[\"$key-algorithm\"] | not))") ]]
    [[ $(carriers x-amz-acl) == create && $(carriers x-amz-meta-a) == create && $(carriers if-match) == complete ]]
    went_up_by_rdma "$FILE"
}

@test "a PutObject too large for the pool is split, and an UploadPart stays on HTTP" {
    local id
    export S3SHUNT_MEMORY=16m
    put "$FILE" key
    went_up_by_rdma "$FILE"
    holds key "$FILE"
    id=$(s3curl -f -X POST "$(url key)?uploads=" | grep -oP '<UploadId>\K[^<]+')
    put "$FILE" "key?partNumber=1&uploadId=$id"
    reason_is memory
    s3curl -f -X DELETE "$(url key)?uploadId=$id"
}
