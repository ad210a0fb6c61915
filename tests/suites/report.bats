#!/usr/bin/env bats
# The settings, the log and the report as a preloaded program meets them, and s3shunt report.
# shellcheck disable=SC2030,SC2031,SC2154

load ../lib/lab
load ../lib/command

setup_file() {
    lab_start
    head -c 2M /dev/urandom >"$BATS_FILE_TMPDIR/data"
}

teardown_file() {
    lab_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    data=$BATS_FILE_TMPDIR/data
    export S3SHUNT_REPORT=report.jsonl
    lab_faults
    lab_reset
}

# upload_and_report CURL-COMMAND...
upload_and_report() {
    rm -f report.jsonl
    shunted "$@" -T "$data" -o /dev/null
    s3shunt report report.jsonl
}

line() {
    jq -nc --arg op "$1" --argjson bytes "$2" --argjson rdma_bytes "$3" --arg reason "$4" --arg endpoint "$5" '$ARGS.named'
}

@test "sums are by endpoint and operation, and reasons come largest first" {
    {
        line GET 3145728 3145728 rdma http://a
        line GET 1048576 0 small http://a
        line PUT 8388608 0 presigned http://b
    } >one
    printf '\xef\xbb\xbf%s\r\n\r\n{"op":"GET","byt\n' "$(line PUT 5 0 small http://b)" >two
    run -0 --separate-stderr s3shunt report --json one - <two
    says "skipped 1 "
    jq -e '.transfers == 4 and .rdma_bytes == 3145728 and [.endpoints[] | .op, .bytes] == ["PUT", 8388613, "GET", 4194304]
        and [.reasons[] | .reason, .http_bytes] == ["presigned", 8388608, "small", 1048581]' <<<"$output"
    run -0 s3shunt report one
    says "3 MiB of 12 MiB (25.0%)" 75.0% "Fix: Let the program sign"
}

@test "files that are missing, foreign or endless in variety" {
    run -1 s3shunt report missing
    run -1 s3shunt report "$data"
    run -2 s3shunt report
    jq -nc 'range(1500) | {op: "GET", bytes: 1, rdma_bytes: 0, reason: "new\u001b", endpoint: "http://\(.)"}' >many
    run -0 s3shunt report many
    says "in 1500 transfers" "(others)" 'new\x1b'
}

@test "the report names the cause and the remedy" {
    url=$AWS_ENDPOINT_URL/lab/key now=$(date -u +%Y%m%dT%H%M%SZ)
    S3SHUNT_ENDPOINTS=127.0.0.1:1 run -0 upload_and_report s3curl "$url"
    says endpoint-not-listed "Add it to S3SHUNT_ENDPOINTS"
    SOFTNIC_DEVICES=0 run -0 upload_and_report s3curl "$url"
    says no-device /dev/infiniband
    SOFTNIC_MEMLOCK=16384 run -0 upload_and_report s3curl "$url"
    says memlock: "ulimit -l"
    S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;dialect=dell" run -0 upload_and_report s3curl "$url"
    says ignored ";dialect"
    run -0 upload_and_report curl -q -s "$url?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Signature=00"
    says presigned "sign with an access key"
    run -0 upload_and_report curl -q -s "$url" -H x-amz-content-sha256:UNSIGNED-PAYLOAD -H "x-amz-date: $now" \
        -H "Authorization: AWS4-HMAC-SHA256 Credential=stranger/${now%T*}/us-east-1/s3/aws4_request, SignedHeaders=host;x-amz-content-sha256;x-amz-date, Signature=$(printf %064d 0)"
    says unknown-key S3SHUNT_CREDENTIALS_FILE
    lab_faults personality=versitygw
    run -0 upload_and_report s3curl "$url"
    says unproved ";trusted"
}

@test "a bad setting gets one message, and the program goes on over HTTP" {
    S3SHUNT_MEMORY=plenty run -0 shunted s3curl -f -T "$data" "$AWS_ENDPOINT_URL/lab/a" -T "$data" "$AWS_ENDPOINT_URL/lab/b"
    [[ ${#lines[@]} == 1 && $output == 's3shunt: curl['*']: error: S3SHUNT_MEMORY="plenty"'* ]]
    (($(lab_stat token_requests) == 0))
    S3SHUNT_ENDPOINT=x run -0 shunted s3curl -f -T "$data" "$AWS_ENDPOINT_URL/lab/a"
    says "did you mean S3SHUNT_ENDPOINTS"
    AWS_ENDPOINT_URL='not a url!' run -0 shunted curl -q -s file:///dev/null
    [[ ! $output ]]
}

@test "untidy settings act like clean ones" {
    S3SHUNT_ENDPOINTS=$'\xef\xbb\xbf'" \"${AWS_ENDPOINT_URL^^}/ ; Dialect = CuObj\","$'\r\n' S3SHUNT_MODE="'Require' " \
        S3SHUNT_MIN_SIZE='1.5 MB # large' run -0 shunted s3curl -f -T "$data" "$AWS_ENDPOINT_URL/lab/untidy"
    [[ ! $output ]]
    went_by_rdma "$data" untidy
}

@test "any key leaves the report valid, with many processes writing" {
    pids=()
    for key in 'a"b\c' 'new%0Aline' $'bad\xff\xfe' 'caf%C3%A9' 'é'; do
        shunted s3curl -g -o /dev/null -T "$data" "$AWS_ENDPOINT_URL/lab/$key" 3>&- &
        pids+=($!)
    done
    wait "${pids[@]}"
    python3 -c 'import json; assert len([json.loads(line) for line in open("report.jsonl", encoding="ascii")]) == 5'
}

@test "a program that changes its folder still writes where it started" {
    /usr/bin/python3 -c 'import pycurl' || skip "python3-pycurl is not installed"
    shunted /usr/bin/python3 -c '
import os, pycurl, sys
os.chdir("/proc")
curl = pycurl.Curl()
curl.setopt(pycurl.URL, sys.argv[1])
curl.perform_rb()' "$AWS_ENDPOINT_URL/lab/absent"
    [[ $(jq -r .op report.jsonl) == GET ]]
}

@test "no secret, signature, token or address is logged or reported" {
    export S3SHUNT_LOG=debug S3SHUNT_DC_KEY=0xffeeddcc
    for fault in '' decline no-write status=500; do
        lab_faults $fault
        shunted s3curl -f -T "$data" "$AWS_ENDPOINT_URL/lab/quiet"
        shunted s3curl -f -r 0-2097151 -o /dev/null "$AWS_ENDPOINT_URL/lab/quiet"
        shunted curl -q -s -o /dev/null "${AWS_ENDPOINT_URL/\/\//\/\/me:hunter2@}/lab/quiet?X-Amz-Signature=hunter2"
    done 2>log
    (($(lab_stat rdma_get_bytes) > 0))
    grep -q '"reason":"rdma"' log
    # Signatures, tokens, memory keys and addresses are all runs of hexadecimal digits.
    run -1 grep -E "$AWS_SECRET_ACCESS_KEY|hunter2|ffeeddcc|0x[0-9a-f]{6}|[0-9a-f]{12}" <(sed 's/"time_ms":[0-9]*//' log report.jsonl)
}
