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
    "$LAB_ROOT/tests/programs/draw.py" $((${DIFFERENTIAL_SEED:-0} * 100 + $1)) "${DIFFERENTIAL_COUNT:-200}" "${@:2}"
}

# A server that declines, ignores or bungles tokens must give the transcript of one that was never sent any.
whatever_the_server_does() {
    use_names 60
    compare 40
    (keep_report && like_plain 40)
    like_plain any decline
    (($(lab_stat declines) > 0))
    like_plain any ignore
    (($(lab_stat token_requests) > 0 && $(lab_stat empty_puts) == 0 && $(lab_stat open_uploads) == 0))
    like_plain 1 decline,op=get,chance=4 decline,op=put,chance=30 no-write,chance=5 reset=after,chance=5 status=500,chance=3
}

@test "random handles on libcurl 7.88 with OpenSSL, with tokens accepted, declined, ignored and bungled" {
    draw 1 --names 60 | take_script
    whatever_the_server_does
}

@test "random handles on libcurl 8, with tokens accepted, declined, ignored and bungled" {
    need_new_libcurl
    [[ $(with_libcurl new on_libcurl "$PROGRAMS/observe" --version) == libcurl/8.* ]]
    draw 2 --names 60 --new-libcurl | take_script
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
