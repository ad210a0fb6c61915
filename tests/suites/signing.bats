#!/usr/bin/env bats
# Requests that the program signs, hashes or frames itself. MinIO judges the signatures and checksums.
# shellcheck disable=SC2016,SC2030,SC2031 # steps expand their own variables, and each test has its own environment

load ../lib/lab
load ../lib/observe

setup_file() {
    minio_start
    lab_start --upstream "$MINIO_URL"
    use_small_windows
    export AWS_SHARED_CREDENTIALS_FILE=$BATS_FILE_TMPDIR/none AWS_CONFIG_FILE=$BATS_FILE_TMPDIR/none
}

teardown_file() {
    lab_stop
    minio_stop
}

teardown() {
    lab_stop
}

# up_and_down WORDS...: an upload and a download for each.
up_and_down() {
    local words
    for words; do
        lines "op=put size=200k key=signed $words" "size=200k key=signed before=kept range=0-199999 $words"
    done
}

# In a lab of its own, where the gateway checks signatures and can be given keys.
add_key() {
    lab_control POST keys --data-raw "$*"
}

@test "a program that signs for itself is signed again with the same key" {
    up_and_down 'sign=program' 'sign=program payload=hash' | alike 99
    all_succeeded
}

@test "keys with reserved and non-ASCII characters name the same object" {
    local keys=('dt=1/a' a+b a%2Bb a%20b 100%25 %C3%A9)
    up_and_down "${keys[@]/#/sign=program key=}" | alike 99
    all_succeeded
    up_and_down "${keys[@]/#/sign=curl key=}" | alike any
}

@test "queries with escapes and valueless parameters mean the same on old and new libcurl" {
    lines 'op=put size=200k query=uploadId=a%2bb&partNumber=2 sign='{curl,program} \
        'size=200k range=0-199999 query='{'versionId=x&flag','versionId=null&flag'}' sign='{curl,program} | alike any
    lines 'op=part size=200k query=x-id=UploadPart sign=program' | alike 99
    saw '^stored: the new object'
}

@test "repeated, prefixed, empty and removed headers are signed as they are sent" {
    local headers='header=x-amz-meta-a:~1 header=x-amz-meta-a-b:~x~~y header=x-amz-meta-a:~2 header=x-amz-meta-e; header=Expect:'
    lines "op=put size=200k sign=program $headers" | alike 99
    saw '^stored: the new object .*x-amz-meta-a: 1,2'
    lines "op=put size=200k sign=curl $headers" | alike any
}

@test "the signed host is the one on the wire: default port, other port, IPv6 and an explicit header" {
    export S3SHUNT_ENDPOINTS="s3.test,s3.test:9000,[::1]:9000,$AWS_ENDPOINT_URL"
    up_and_down 'route=connect-to name='{s3.test,s3.test:80,s3.test:9000,'[::1]:9000'}' sign='{curl,program} \
        'host=127.0.0.1 sign='{curl,program} | alike 99
    all_succeeded
}

@test "a real payload hash, a checksum header and a signed Content-Length go by RDMA" {
    lines 'op='{put,part}' size=200k sign='{curl,program}' '{payload=hash,'payload=hash sign_length=1'} \
        'op=put size=200k sign=program checksum='{crc32,crc32c,crc64nvme,sha256} | alike 99
    all_succeeded
}

@test "Content-MD5 keeps a PutObject on HTTP, but not a part" {
    keep_report
    lines 'op=put size=200k sign=program payload=hash md5=1 sign_length=1' | alike none
    reason_given content-md5
    lines 'op=part size=200k sign=program payload=hash md5=1 sign_length=1' | alike 99
    saw '^stored: the new object'
}

@test "aws-chunked framing is removed, and its checksum and the other content coding are kept" {
    lines 'op=put size=300k sign=program payload=chunked checksum='{crc32,crc64nvme}' size_by='{none,large}' header=content-encoding:~gzip,aws-chunked' \
        'op=part size=300k sign=program payload=chunked checksum=crc64nvme size_by=none read_step=1000' | alike 99
    saw '^stored: the new object' 5
    saw '^stored: .*Content-Encoding: gzip.*Crc(32|64nvme): ' 4
}

@test "a body that does not match the program's hash, checksum, trailer or MD5 is still refused" {
    lines 'op='{put,part}' size=200k before=old corrupt=1 sign=program '{payload=hash,checksum=crc32c,md5=1,'payload=chunked checksum=crc32'} |
        alike any
    saw '^stored: the old object' 8
}

@test "a download still gets the checksum header that it asks for" {
    lines 'size=4m seed=3 checksum=crc32c sign=program header=x-amz-checksum-mode:~ENABLED driver='{easy,poll,easy} |
        S3SHUNT_MODE=require alike 99
    saw '^< [Xx]-[Aa]mz-[Cc]hecksum-[Cc]rc32c: ' 3
}

@test "presigned URLs and Signature Version 2 pass through untouched" {
    keep_report
    up_and_down sign=presigned sign=v2 | alike none
    all_succeeded
    reason_given presigned
    reason_given not-sigv4
}

@test "anonymous requests go by RDMA to a public bucket" {
    local statement='{"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": "arn:aws:s3:::public/*"}'
    s3curl -f -X PUT "$MINIO_URL/public"
    s3curl -f -X PUT --data-raw "{\"Version\": \"2012-10-17\", \"Statement\": [$statement]}" "$MINIO_URL/public?policy="
    up_and_down 'bucket=public sign=anonymous payload=unstated' | alike 99
    all_succeeded
}

@test "a key whose secret is unknown or different passes through untouched" {
    keep_report
    lab_start
    add_key stranger its-secret
    up_and_down 'sign=program access=stranger secret=its-secret' | alike none
    all_succeeded
    reason_given unknown-key
    export S3SHUNT_CREDENTIALS_FILE=$BATS_TEST_TMPDIR/credentials
    lines '[x]' aws_access_key_id=stranger aws_secret_access_key=another >"$S3SHUNT_CREDENTIALS_FILE"
    compare none
    reason_given signature-mismatch
}

@test "temporary credentials that rotate between requests are each signed with their own secret and token" {
    lab_start
    export S3SHUNT_CREDENTIALS_FILE=$BATS_TEST_TMPDIR/credentials
    local key token script=()
    for key in first second; do
        token=$key$(printf '%02000d' 0)
        add_key "$key" "$key-secret" "$token"
        lines '[default]' "aws_access_key_id=$key" "aws_secret_access_key=$key-secret" "aws_session_token=$token" \
            >"$BATS_TEST_TMPDIR/$key"
        script+=("@shell install $BATS_TEST_TMPDIR/$key \$S3SHUNT_CREDENTIALS_FILE"
            "$(up_and_down "sign=program access=$key secret=$key-secret token=$token")")
    done
    lines "${script[@]}" | alike 99
    all_succeeded
}

@test "a slow reader whose temporary credential expires in mid-download finishes as one plain GET would" {
    keep_report
    lab_start
    add_key brief brief-secret brief-token
    local expire='curl~-qsS~-XPUT~-dexpire~$AWS_ENDPOINT_URL/_lab/faults'
    lines "size=8m range=0-8388607 access=brief secret=brief-secret token=brief-token delay_us=2000 midway=shell at=5m shell=$expire" |
        LIBCURLS=openssl alike 1
    all_succeeded
    reason_given slow-program
}
