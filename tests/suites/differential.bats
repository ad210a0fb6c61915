#!/usr/bin/env bats
# Seeded random handles, with and without the preload. DIFFERENTIAL_SEED and DIFFERENTIAL_COUNT draw others.

load ../lib/lab
load ../lib/observe

setup_file() {
    lab_start
    use_small_windows
}

teardown_file() {
    lab_stop
}

teardown() {
    lab_stop
    minio_stop
}

# draw NUMBER [OPTION]
draw() {
    "$LAB_ROOT/tests/programs/draw.py" $((${DIFFERENTIAL_SEED:-0} * 100 + $1)) "${DIFFERENTIAL_COUNT:-300}" "${@:2}"
}

# A server that declines or ignores tokens must give the transcript of one that was never sent any.
whatever_the_server_does() {
    compare 40
    like_plain any decline
    (($(lab_stat declines) > 0))
    like_plain any ignore
    (($(lab_stat token_requests) > 0 && $(lab_stat empty_puts) == 0 && $(lab_stat open_uploads) == 0))
}

@test "random handles on libcurl 7.88 with OpenSSL, with tokens accepted, declined and ignored" {
    draw 1 | take_script
    whatever_the_server_does
}

@test "random handles on libcurl 8, with tokens accepted, declined and ignored" {
    need_new_libcurl
    [[ $(with_libcurl new on_libcurl "$PROGRAMS/observe" --version) == libcurl/8.* ]]
    draw 2 --new-libcurl | take_script
    with_libcurl new whatever_the_server_does
}

@test "random handles on libcurl 7.88 with GnuTLS, over https marked cleartext" {
    [[ $(with_libcurl gnutls on_libcurl "$PROGRAMS/observe" --version) == *GnuTLS* ]]
    lab_start --tls
    export S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;cleartext"
    DIFFERENTIAL_COUNT=${DIFFERENTIAL_COUNT:-100} draw 3 | LIBCURLS=gnutls alike 40
}

@test "random handles in the rc dialect" {
    lab_start --dialect rc
    DIFFERENTIAL_COUNT=${DIFFERENTIAL_COUNT:-150} draw 4 | LIBCURLS=openssl alike 40
}

@test "random handles with MinIO upstream" {
    minio_start
    lab_start --upstream "$MINIO_URL"
    DIFFERENTIAL_COUNT=${DIFFERENTIAL_COUNT:-100} draw 5 | LIBCURLS=openssl alike 30
}
