#!/usr/bin/env bats
# The gateway and scripts/lab themselves, without the product: tokens are minted by tests/gateway/lend, on softnic.
# shellcheck disable=SC2016,SC2030,SC2031

bats_require_minimum_version 1.5.0
load ../lib/lab

SIZE=$((3 * 1024 * 1024))

setup_file() {
    head -c $SIZE /dev/urandom >"$BATS_FILE_TMPDIR/payload"
    lab_start
}

teardown_file() {
    lab_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    payload=$BATS_FILE_TMPDIR/payload key=key-$BATS_TEST_NUMBER
    transport=dc header=x-amz-rdma-token
    export -f s3curl
    lab_faults
    lab_reset
}

teardown() {
    lab_stop
    minio_stop
}

# call KEY [CURL ARGUMENT]...: prints the status, and leaves the reply in the files `headers` and `body`.
call() {
    rm -f headers body
    s3curl -D headers -o body -w '%{http_code}' "${@:2}" "$AWS_ENDPOINT_URL/lab/$1"
}

# with_token put|get FILE KEY [CURL ARGUMENT]...: the same, with a token for FILE's bytes.
with_token() {
    rm -f headers body
    "$LAB_BUILD/tests/gateway/lend" "$transport" "$1" "$2" bash -c \
        '[[ ! $SUFFIXED ]] || TOKEN+=:${TOKEN:0:16}:00000000${TOKEN:17:8}; s3curl -H "$0: $TOKEN" "$@"' "$header" \
        -D headers -o body -w '%{http_code}' "${@:4}" "$AWS_ENDPOINT_URL/lab/$3"
}

rdma_put() {
    with_token put "$payload" "$1" -X PUT "${@:2}"
}

# rdma_get WINDOW-SIZE KEY [CURL ARGUMENT]...: the window starts as zeros, and ends in the file `window`.
rdma_get() {
    head -c "$1" /dev/zero >window
    with_token get window "${@:2}"
}

replied() {
    tr -d '\r' <headers | sed -n "s/^$1: //Ip"
}

element() {
    sed -n "s|.*<$1>\([^<]*\)</$1>.*|\1|p" body
}

stored() {
    [ "$(call "$1")" = 200 ] && cmp body "$2"
}

digest() {
    openssl "$1" -binary "$2" | base64
}

part() {
    printf '<Part><PartNumber>%s</PartNumber><ETag>%s</ETag></Part>' "$1" "$(replied etag)"
}

round_trip() {
    [ "$(rdma_put "$key")" = 200 ]
    [ "$(rdma_get $SIZE "$key")" = 200 ]
    cmp window "$payload"
    [ "$(replied content-length)" = 0 ]
    [ "$(lab_stat rdma_put_bytes) $(lab_stat rdma_get_bytes)" = "$SIZE $SIZE" ]
    [ "$(lab_stat http_put_bytes) $(lab_stat http_get_bytes)" = "0 0" ]
}

# Two parts, the first over HTTP and the second by RDMA.
mixed_upload() {
    cat "$payload" "$payload" >first
    [ "$(call "$key?uploads=" -X POST -H 'x-amz-meta-colour: blue')" = 200 ]
    id=$(element UploadId)
    [ "$(call "$key?partNumber=1&uploadId=$id" -T first)" = 200 ]
    parts=$(part 1)
    [ "$(rdma_put "$key?partNumber=2&uploadId=$id")" = 200 ]
    parts="<CompleteMultipartUpload>$parts$(part 2)</CompleteMultipartUpload>"
    [ "$(call "$key?max-parts=1&part-number-marker=1&uploadId=$id")" = 200 ]
    [ "$(element PartNumber) $(element Size)" = "2 $SIZE" ]
    lab_faults complete-error,times=1
    [ "$(call "$key?uploadId=$id" --data-raw "$parts") $(element Code)" = "200 InternalError" ]
    [ "$(lab_stat open_uploads)" = 1 ]
    [ "$(call "$key?uploadId=$id" --data-raw "$parts")" = 200 ]
    [ "$(lab_stat open_uploads)" = 0 ]
    stored "$key" <(cat first "$payload")
    [ "$(replied x-amz-meta-colour)" = blue ]
    [[ $(replied etag) == *-2\" ]]
    [ "$(rdma_get 2000 "$key" -r $((2 * SIZE - 1000))-$((2 * SIZE + 999)))" = 206 ]
    cmp window <(tail -c 1000 "$payload" && head -c 1000 "$payload")
}

# framed CRC32: 123456789 as aws-chunked, with that checksum in its trailer.
framed() {
    printf '4\r\n1234\r\n5\r\n56789\r\n0\r\nx-amz-checksum-crc32:%s\r\n\r\n' "$1" |
        call "$key" -T - -H 'x-amz-content-sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER' \
            -H 'content-encoding: aws-chunked' -H 'x-amz-decoded-content-length: 9' \
            -H 'x-amz-trailer: x-amz-checksum-crc32'
}

replaces_between_windows() {
    lab_faults versioned overwrite
    [ "$(call "$key" -T "$payload")" = 200 ]
    local etag version
    etag=$(replied etag) version=$(replied x-amz-version-id)
    [ "$(rdma_get $SIZE "$key" -H "If-Match: $etag")" = 200 ]
    [ "$(rdma_get $SIZE "$key" -H "If-Match: $etag")" = 412 ]
    stored "$key?versionId=$version" "$payload"
    stored "$key" <(head -c $SIZE /dev/zero | tr '\0' A)
}

@test "lab keeps the command's input, output, folder and status, and stops the gateway" {
    run -7 "$LAB_ROOT/scripts/lab" --dialect dell -- \
        sh -c 'cat; pwd; echo "$S3SHUNT_ENDPOINTS $LAB_GATEWAY_PID"; exit 7' <<<in
    [ "${lines[0]} ${lines[1]}" = "in $PWD" ]
    [[ ${lines[2]} == http://127.0.0.1:*\;dialect=dell\ * ]]
    [ ! -e "/proc/${lines[2]#* }" ]
}

@test "lab hands a signal to the command, and leaves nothing behind" {
    mkdir scratch
    run -9 env TMPDIR="$PWD/scratch" "$LAB_ROOT/scripts/lab" -- \
        bash -c 'trap "exit 9" TERM; kill $PPID; for _ in {1..100}; do sleep 0.1; done'
    rmdir scratch
}

@test "a wrong fault is an error, and changes nothing" {
    run -125 "$LAB_ROOT/scripts/lab" --fault declne -- true
    [[ $output == *"'declne': no such fault"* ]]
    lab_faults decline
    for fault in nonsense status status=99 decline=1 stall=x hole,op=post hole,a=b personality=s3 hole,chance=101; do
        run ! lab_faults "$fault"
    done
    [ "$(rdma_put "$key") $(replied x-amz-rdma-reply)" = "200 501" ]
}

@test "objects, ranges and conditions" {
    [ "$(call "$key" -T "$payload" -H 'If-None-Match: *')" = 200 ]
    etag=$(replied etag)
    [ "$etag" = "\"$(md5sum <"$payload" | cut -c-32)\"" ]
    [ "$(call "$key" -T "$payload" -H 'If-None-Match: *')" = 412 ]
    [ "$(call "$key" -H "If-None-Match: $etag")" = 304 ]
    [ "$(call "$key" -H "If-Match: W/$etag")" = 412 ]
    [ "$(call "$key" -r -10) $(replied content-range)" = "206 bytes $((SIZE - 10))-$((SIZE - 1))/$SIZE" ]
    cmp body <(tail -c 10 "$payload")
    [ "$(call "$key" -r $SIZE-)" = 416 ]
    [ "$(lab_stat http_get_bytes)" = 10 ]
    s3curl -f "${AWS_ENDPOINT_URL/127.0.0.1/lab.localhost}/$key" | cmp - "$payload"
    [ "$(call "?prefix=$key") $(element Size)" = "200 $SIZE" ]
    [ "$(call "$key" -X DELETE) $(call "$key")" = "204 404" ]
}

@test "a download that is dropped counts only what the socket took" {
    truncate -s 64M large
    for fault in fast-etag 'fast-etag sink'; do # from a file, and through a buffer
        lab_faults "$fault"
        lab_reset
        [ "$(call "$key" -T large)" = 200 ]
        run -63 call "$key" --max-filesize 1
        (($(lab_stat http_get_bytes) < 32 * 1024 * 1024))
    done
}

@test "signatures are verified, and an unsigned x-amz header is refused" {
    [ "$(AWS_SECRET_ACCESS_KEY=wrong call "$key") $(element Code)" = "403 SignatureDoesNotMatch" ]
    lab_control POST keys --data-raw 'temporary secret token'
    export AWS_ACCESS_KEY_ID=temporary AWS_SECRET_ACCESS_KEY=secret
    [ "$(call "$key") $(element Code)" = "403 InvalidToken" ]
    [ "$(AWS_SESSION_TOKEN=token call "$key")" = 404 ]
    mapfile -t replay < <(lab_requests -rs '.[-1].headers | to_entries[] | "-H\(.key): \(.value)"')
    run curl -q -s "${replay[@]}" "$AWS_ENDPOINT_URL/lab/$key"
    [[ $output == *NoSuchKey* ]]
    run curl -q -s "${replay[@]}" -H 'x-amz-rdma-token: 0' "$AWS_ENDPOINT_URL/lab/$key"
    [[ $output == *'x-amz-rdma-token is not signed'* ]]
}

@test "checksums are checked against the real payload" {
    printf 123456789 >digits
    payload=digits
    for sum in crc64nvme:rosUhgp5mIg= crc32c:4waSgw== crc32:y/Q5Jg== "sha1:$(digest sha1 digits)" \
        "sha256:$(digest sha256 digits)"; do
        lab_faults corrupt,times=1
        [ "$(rdma_put "$key" -H "x-amz-checksum-$sum") $(element Code)" = "400 XAmzContentChecksumMismatch" ]
        [ "$(rdma_put "$key" -H "x-amz-checksum-$sum")" = 200 ]
        [ "$(call "$key" -I -H 'x-amz-checksum-mode: ENABLED')" = 200 ]
        [ "$(replied "x-amz-checksum-${sum%:*}")" = "${sum#*:}" ]
    done
    [ "$(call "$key" -T digits -H "Content-MD5: $(digest md5 /dev/null)") $(element Code)" = "400 BadDigest" ]
    [ "$(rdma_put "$key" -H "Content-MD5: $(digest md5 digits)") $(element Code)" = "400 InvalidRequest" ]
    [ "$(with_token put digits "$key" -T digits) $(element Code)" = "400 InvalidRequest" ]
    [ "$(framed AAAAAA==) $(framed y/Q5Jg==)" = "400 200" ]
    stored "$key" digits
}

@test "cuobj moves both ways, and its reply keeps the plain one's headers" {
    round_trip
    [ "$(replied x-amz-rdma-reply) $(replied x-amz-rdma-bytes-transferred)" = "200 $SIZE" ]
    names=$(grep -iv rdma headers | cut -d: -f1)
    stored "$key" "$payload"
    [ "$(cut -d: -f1 headers)" = "$names" ]
    [ "$(rdma_get 100 "$key")" = 500 ]
    [ "$(SUFFIXED=1 rdma_put "$key") $(element Code)" = "400 InvalidRDMAToken" ]
}

@test "cuobj-suffix needs its suffix" {
    lab_start --dialect cuobj-suffix
    [ "$(rdma_put "$key")" = 400 ]
    SUFFIXED=1 round_trip
}

@test "dell sends no reply header, here over TLS" {
    lab_start --dialect dell --tls
    header=x-rdma-info
    round_trip
    run ! grep -i rdma headers
    stored "$key" "$payload"
}

@test "rc wants the exact length, and ignores a token beside an unexpected parameter" {
    lab_start --dialect rc
    transport=rc header=x-amz-rc-rdma-token
    round_trip
    [ "$(replied x-amz-rc-rdma-reply)" = "200:$(printf %016x $SIZE)" ]
    [ "$(rdma_get $((SIZE + 1)) "$key")" = 502 ]
    [ "$(rdma_put "$key?x-id=PutObject") $(lab_stat empty_puts)" = "200 1" ]
}

@test "a multipart upload mixes HTTP and RDMA parts" {
    mixed_upload
}

@test "decline stores nothing and sends a GET inline; ignore empties the object" {
    [ "$(call "$key" -T "$payload")" = 200 ]
    lab_faults decline
    [ "$(rdma_put "$key") $(replied x-amz-rdma-reply)" = "200 501" ]
    [ "$(rdma_get $SIZE "$key") $(replied x-amz-rdma-reply)" = "200 501" ]
    cmp body "$payload"
    lab_faults ignore
    [ "$(rdma_put "$key") $(lab_stat empty_puts)" = "200 1" ]
    [ "$(call "$key") $(replied content-length)" = "200 0" ]
}

@test "false successes leave the gaps that they should" {
    tr '\0' x <"$payload" >solid
    [ "$(call "$key" -T solid)" = 200 ]
    for fault in no-write:$SIZE:$SIZE short-write:4096:$SIZE hole:131072:$SIZE short-count:1:$((SIZE - 1)); do
        lab_faults "${fault%%:*}"
        [ "$(rdma_get $SIZE "$key")" = 200 ]
        [ "$(tr -cd '\0' <window | wc -c):$(replied x-amz-rdma-bytes-transferred)" = "${fault#*:}" ]
    done
    lab_faults short-read
    [ "$(rdma_put "$key") $(replied x-amz-rdma-bytes-transferred)" = "200 $((SIZE - 1))" ]
    stored "$key" <(head -c -1 "$payload")
}

@test "selectors choose the requests, and chance follows its seed" {
    statuses() { s3curl -o /dev/null -w '%{http_code} ' -I "$AWS_ENDPOINT_URL/lab/absent-[1-$1]"; }
    lab_faults status=503,op=head,skip=1,times=2
    [ "$(statuses 4)" = "404 503 503 404 " ]
    [ "$(lab_stat connections)" = 1 ]
    lab_faults status=500,op=head,chance=50,seed=7
    first=$(statuses 40)
    [[ $first == *404* && $first == *500* ]]
    lab_faults status=500,op=head,chance=50,seed=7
    [ "$(statuses 40)" = "$first" ]
    lab_faults status=500
    [ "$(call "$key") $(rdma_get 1 "$key")" = "404 500" ]
}

@test "connections are reset, cut, garbled and redirected" {
    lab_faults reset
    run -56 rdma_put "$key"
    [ "$(call "$key")" = 404 ]
    lab_faults reset=after cut=1000
    run -56 rdma_put "$key"
    run -18 call "$key"
    cmp body <(head -c 1000 "$payload")
    for fault in bad-reply=not-http huge-header; do
        lab_faults $fault
        run ! rdma_get $SIZE "$key"
    done
    lab_faults redirect
    [ "$(rdma_get $SIZE "$key" -L) $(lab_stat redirected_tokens)" = "404 1" ]
}

@test "a late write lands while the key lives, and is refused afterwards" {
    [ "$(call "$key" -T "$payload")" = 200 ]
    lab_faults late-write=10,first=stall
    [ "$(rdma_get 10 "$key") $(lab_stat late_writes_landed)" = "500 1" ]
    lab_faults late-write=1000
    [ "$(rdma_get 10 "$key")" = 500 ]
    for _ in {1..100}; do
        [ "$(lab_stat late_writes_refused)" = 1 ] && return
        sleep 0.1
    done
    false
}

@test "overwrite replaces the object between two windows" {
    replaces_between_windows
}

@test "personalities have their servers' habits" {
    lab_faults personality=noobaa
    [ "$(rdma_put "$key" -H 'x-amz-checksum-crc32: AAAAAA==')" = 200 ]
    [ "$(rdma_get 100 "$key") $(replied x-amz-rdma-bytes-transferred)" = "200 100" ]
    lab_faults personality=noobaa decline
    [ "$(rdma_get 100 "$key") $(element Code)" = "501 S3RdmaNotSupported" ]
    lab_faults personality=versitygw
    [ "$(rdma_get 100 "$key" -r 0-99) $(replied x-amz-rdma-reply)" = "206 200" ]
    [ "$(rdma_put "$key?partNumber=1&uploadId=x")" = 501 ]
    lab_faults personality=aistor-june
    [ "$(rdma_put "$key") $(replied x-amz-rdma-reply)" = "200 " ]
    lab_faults personality=ceph
    cat "$payload" "$payload" "$payload" >nine
    [ "$(payload=nine rdma_put "$key") $(rdma_put "$key")" = "503 200" ]
}

@test "three hundred connections are served, and a restart keeps their objects" {
    lab_start --fault delay=500
    s3curl --no-progress-meter -Z --parallel-immediate --parallel-max 300 -f -X PUT "$AWS_ENDPOINT_URL/lab/many-[1-300]"
    [ "$(lab_stat requests)" = 300 ]
    lab_faults
    lab_control POST 'restart?down=100'
    [ "$(call many-300 --retry 5 --retry-delay 1 --retry-all-errors)" = 200 ]
}

@test "with MinIO upstream, MinIO judges signatures and checksums, and the faults still work" {
    minio_start
    lab_start --upstream "$MINIO_URL/"
    round_trip
    AWS_ENDPOINT_URL=$MINIO_URL stored "$key" "$payload"
    [ "$(AWS_SECRET_ACCESS_KEY=wrong rdma_put "$key") $(element Code)" = "403 SignatureDoesNotMatch" ]
    [ "$(AWS_SECRET_ACCESS_KEY=wrong call "$key" -T "$payload")" = 403 ]
    lab_faults corrupt
    [ "$(rdma_put "$key" -H "x-amz-checksum-sha256: $(digest sha256 "$payload")")" = 400 ]
    [ "$(framed AAAAAA==) $(framed y/Q5Jg==)" = "400 200" ]
    s3curl -f "${AWS_ENDPOINT_URL/127.0.0.1/lab.localhost}/$key" | cmp - <(printf 123456789)
    lab_faults
    mixed_upload
    replaces_between_windows
    lab_faults ignore
    [ "$(rdma_put "$key") $(lab_stat empty_puts)" = "200 1" ]
    minio_stop
    [ "$(call "$key")" = 502 ]
}
