#!/usr/bin/env bats
# bats file_tags=slow
# Stock curl through the gateway, with MinIO as the judge of signatures, checksums and multipart calls.
# shellcheck disable=SC2030,SC2031 # each test has its own environment

load ../lib/transfer

setup_file() {
    minio_start
    lab_start --upstream "$MINIO_URL"
}

teardown_file() {
    lab_stop
    minio_stop
}

setup() {
    start_afresh
}

teardown() {
    lab_stop
}

round_trip() {
    local file
    file=$(sample 256M)
    unset S3SHUNT_REPORT
    put "$file" large
    went_up_by_rdma "$file"
    get large
    cmp "$OUT" "$file"
    came_down_by_rdma "$file"
}

# Prints a bucket's or a key's versions, a size to a line.
version_sizes() {
    s3curl -f "$AWS_ENDPOINT_URL/$1?prefix=$2&versions=" | grep -oP '<Size>\K[0-9]+'
}

@test "256 MiB go up and down over http" {
    round_trip
}

@test "256 MiB go up and down over https with ;cleartext" {
    lab_start --tls --upstream "$MINIO_URL"
    S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;cleartext" round_trip
}

@test "without ;cleartext no https payload leaves TLS" {
    lab_start --tls --upstream "$MINIO_URL"
    put "$(sample 24M)" private
    get private -r 0-9999999
    get private
    cmp "$OUT" "$(sample 24M)"
    stat_is token_requests -eq 0
    reason_is https
}

@test "curl shows the same with and without the preload" {
    same_as_plain -T "$(sample 24M)" "$(url same)"
    same_as_plain -X PUT --data-binary "@$(sample 24M)" "$(url same)"
    same_as_plain "$(url same)"
    same_as_plain -r 1000-20000000 "$(url same)"
    same_as_plain -r 20000000-99999999 "$(url same)"
    same_as_plain -r 3000000- "$(url same)"
    same_as_plain -r -9000000 "$(url same)"
    [[ $(jq -s 'map(select(.reason == "rdma")) | length' "$S3SHUNT_REPORT") == 7 ]]
    stat_is rdma_put_bytes -ge $((48 * MIB))
    stat_is rdma_get_bytes -ge $((76 * MIB))
}

@test "errors look the same too" {
    store "$(sample 24M)" exists
    same_as_plain -r 0-9999999 "$(url missing)"
    same_as_plain -r 90000000-99999999 "$(url exists)"
    same_as_plain -r 0-9999999 -H 'If-Match: "other"' "$(url exists)"
    same_as_plain -T "$(sample 24M)" "$AWS_ENDPOINT_URL/no-such-bucket/key"
    same_as_plain -T "$(sample 24M)" -H 'x-amz-checksum-crc32: AAAAAA==' "$(url exists)"
    AWS_SECRET_ACCESS_KEY=wrong same_as_plain -T "$(sample 24M)" "$(url exists)"
    holds exists "$(sample 24M)"
}

@test "a virtual-hosted bucket works" {
    local address=http://lab.localhost:${AWS_ENDPOINT_URL##*:}
    export S3SHUNT_ENDPOINTS=${address/lab./}
    shunted s3curl -f -T "$(sample 24M)" "$address/hosted"
    went_up_by_rdma "$(sample 24M)"
    shunted s3curl -f -o "$OUT" "$address/hosted"
    cmp "$OUT" "$(sample 24M)"
    came_down_by_rdma "$(sample 24M)"
    holds hosted "$(sample 24M)"
}

@test "the program's own UploadPart goes by RDMA and needs no probe" {
    local id etag
    id=$(s3curl -f -X POST "$(url parts)?uploads=" | grep -oP '<UploadId>\K[^<]+')
    lab_reset
    etag=$(shunted s3curl -f -T "$(sample 24M)" -w '%header{etag}' "$(url parts)?partNumber=1&uploadId=$id")
    went_up_by_rdma "$(sample 24M)"
    stat_is requests -eq 1
    s3curl -f -H 'Content-Type: text/xml' "$(url parts)?uploadId=$id" \
        -d "<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>$etag</ETag></Part></CompleteMultipartUpload>"
    holds parts "$(sample 24M)"
}

# Everything that must hold on a server that will not move bytes by RDMA.
behaves_as_plain() {
    local file bucket=versioned-$BATS_TEST_NUMBER
    file=$(sample 24M)
    s3curl -f -X PUT "$AWS_ENDPOINT_URL/$bucket"
    s3curl -f -X PUT -d '<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>' \
        "$AWS_ENDPOINT_URL/$bucket?versioning="
    local object=$AWS_ENDPOINT_URL/$bucket/key
    same_as_plain -T "$file" "$object"
    same_as_plain "$object"
    same_as_plain -r 5-20000000 "$object"
    same_as_plain -T "$file" -H 'If-None-Match: *' "$object"
    shunted s3curl -f -T "$file" -H 'If-None-Match: *' "$object-new"
    S3SHUNT_SPLIT_ABOVE=8m same_as_plain -T "$file" "$object"
    stream 24M | shunted s3curl -f -X PUT --data-binary @- "$object-fields"
    [[ $(stream 24M 2>&- | seen s3curl -T - "$object-pipe") == "$(stream 24M 2>&- | seen shunted s3curl -T - "$object-pipe")" ]]
    s3curl -f "$object-fields" | cmp - "$file"
    [[ $(version_sizes "$bucket" key | sort | uniq -c | xargs) == "6 $((24 * MIB))" ]]
    [[ $(s3curl -f "$AWS_ENDPOINT_URL/$bucket?uploads=") != *'<Upload>'* ]]
}

@test "a server that declines gives the same results as no preload" {
    lab_faults decline
    behaves_as_plain
    stat_is declines -gt 0
    [[ -z $(lab_requests 'select(.op == "put" and .has_token)') ]]
}

@test "a server that ignores tokens gives the same results as no preload" {
    lab_faults ignore
    behaves_as_plain
    stat_is token_requests -gt 0
    [[ -z $(lab_requests 'select(.op == "put" and .has_token)') ]]
}

@test "MinIO with no gateway gives the same results as no preload" {
    AWS_ENDPOINT_URL=$MINIO_URL behaves_as_plain
    jq -se 'any(.reason == "ignored")' "$S3SHUNT_REPORT"
}

@test "a key that may put but not abort stores everything and leaves no upload open" {
    local mc=("$HOME/.cache/s3shunt/conda-tools/bin/mc" --config-dir "$BATS_TEST_TMPDIR/mc" --quiet) uploads=()
    export MC_HOST_lab=http://$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY@${MINIO_URL#http://}
    jq -n '{Version: "2012-10-17", Statement: [{Effect: "Allow", Action: ["s3:PutObject", "s3:GetObject"],
        Resource: ["arn:aws:s3:::lab/*"]}]}' >"$BATS_TEST_TMPDIR/policy"
    "${mc[@]}" admin policy create lab writer "$BATS_TEST_TMPDIR/policy"
    "${mc[@]}" admin user add lab writer writer-secret
    "${mc[@]}" admin policy attach lab writer --user writer
    for i in {1..100}; do
        uploads+=(-T "$(sample $((i % 25 ? 1 : 24))M)" "$(url "writer-$i")")
    done
    AWS_ACCESS_KEY_ID=writer AWS_SECRET_ACCESS_KEY=writer-secret S3SHUNT_SPLIT_ABOVE=8m \
        shunted s3curl -f --fail-early "${uploads[@]}"
    reason_is may-not-abort
    [[ -z $(lab_requests 'select(.op == "create")') ]]
    (($(lab_requests 'select(.op == "abort")' | wc -l) < 10))
    holds writer-99 "$(sample 1M)"
    holds writer-100 "$(sample 24M)"
    [[ $(s3curl -f "$AWS_ENDPOINT_URL/lab?uploads=") != *'<Upload>'* ]]
}

# What MinIO says of an object, less its ETag and its times.
description() {
    s3curl -fI "${@:2}" "$(url "$1")" | grep -viE '^(date|last-modified|etag|x-amz-(request-id|id-2)|x-ratelimit)' | sort
    s3curl -f "$(url "$1")?tagging="
}

@test "a split upload has the same metadata as a plain one" {
    local headers=(-H 'Content-Type: text/x-sample' -H 'Content-Encoding: gzip' -H 'Cache-Control: max-age=5'
        -H 'Content-Disposition: attachment' -H 'Content-Language: fi' -H 'Expires: Wed, 01 Jan 2031 00:00:00 GMT'
        -H 'x-amz-meta-colour: dark blue' -H 'x-amz-tagging: a=b' -H 'x-amz-storage-class: REDUCED_REDUNDANCY')
    store "$(sample 24M)" whole "${headers[@]}"
    S3SHUNT_SPLIT_ABOVE=8m put "$(sample 24M)" split "${headers[@]}" -w '%header{etag}' | grep -- '-3"$'
    went_up_by_rdma "$(sample 24M)"
    diff <(description whole) <(description split)
    description split | grep -i 'colour: dark blue'
    holds split "$(sample 24M)"
}

@test "a split upload keeps its object lock" {
    local object=$AWS_ENDPOINT_URL/locked/key
    s3curl -f -X PUT -H 'x-amz-bucket-object-lock-enabled: true' "$AWS_ENDPOINT_URL/locked"
    S3SHUNT_SPLIT_ABOVE=8m shunted s3curl -f -T "$(sample 24M)" -H 'x-amz-object-lock-legal-hold: ON' "$object"
    went_up_by_rdma "$(sample 24M)"
    s3curl -f "$object?legal-hold=" | grep '<Status>ON<'
}

@test "a split upload's condition is judged when it completes" {
    export S3SHUNT_SPLIT_ABOVE=8m
    put "$(sample 24M)" once -H 'If-None-Match: *'
    went_up_by_rdma "$(sample 24M)"
    [[ $(shunted s3curl -T "$(sample 17M)" -H 'If-None-Match: *' -o "$OUT" -w '%{http_code}' "$(url once)") == 412 ]]
    grep PreconditionFailed "$OUT"
    holds once "$(sample 24M)"
    nothing_was_harmed
}

@test "a split upload's own checksum is verified and stored" {
    local crc
    crc=$(gzip -1c "$(sample 24M)" | tail -c 8 | head -c 4 | od -An -tx4 | xargs | xxd -r -p | base64)
    export S3SHUNT_SPLIT_ABOVE=8m
    [[ $(put "$(sample 24M)" summed -H "x-amz-checksum-crc32: $crc" -w '%header{x-amz-checksum-crc32}') == "$crc" ]]
    went_up_by_rdma "$(sample 24M)"
    s3curl -fI -H 'x-amz-checksum-mode: ENABLED' "$(url summed)" | grep -iF "x-amz-checksum-crc32: $crc"
    [[ $(shunted s3curl -T "$(sample 17M)" -H "x-amz-checksum-crc32: $crc" -o "$OUT" -w '%{http_code}' "$(url summed)") == 400 ]]
    holds summed "$(sample 24M)"
    nothing_was_harmed
}

@test "a body with a SHA-256 is not split, and the hash is still checked" {
    local hash
    hash=$(sha256sum <"$(sample 24M)" | cut -c 1-64)
    export S3SHUNT_SPLIT_ABOVE=8m
    same_as_plain -T "$(sample 24M)" -H "x-amz-content-sha256: $hash" "$(url hashed)"
    stat_is rdma_put_bytes -ge $((24 * MIB))
    same_as_plain -T "$(sample 17M)" -H "x-amz-content-sha256: $hash" "$(url hashed)"
    holds hashed "$(sample 24M)"
    nothing_was_harmed
}
