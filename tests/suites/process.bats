#!/usr/bin/env bats
# How programs load libcurl, and what they do to their process.
# shellcheck disable=SC2016,SC2317 # steps expand their own variables, and `transcribe` calls each test's observer

load ../lib/lab
load ../lib/observe

setup_file() {
    lab_start
    use_small_windows
    export LIBCURLS=openssl
}

teardown_file() {
    lab_stop
}

teardown() {
    lab_stop
}

DOWN='size=1m range=0-999999 sign=program'
UP='op=put size=1m sign=program'

both_ways() {
    lines {"$DOWN","$UP"}' driver='{easy,epoll}
}

# libcurl 8 comes with a libcrypto of its own.
@test "a libcurl that a module loads locally is found, and neither it nor libcrypto joins the global scope" {
    observer() { "$PROGRAMS/host" "$PROGRAMS/observe-openssl.so" "$1"; }
    both_ways | LIBCURLS='' alike 99
    all_succeeded
}

@test "a renamed libcurl is found" {
    local file
    for file in "$PROGRAMS/observe-openssl.so" "$(cc -print-file-name=libcurl.so.4)"; do
        LC_ALL=C sed 's/libcurl\.so\.4/libc0a7.so.4/g' "$file" >"$BATS_TEST_TMPDIR/${file##*/}"
    done
    mv "$BATS_TEST_TMPDIR"/{libcurl,libc0a7}.so.4
    export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$BATS_TEST_TMPDIR
    [[ $(ldd "$BATS_TEST_TMPDIR/observe-openssl.so") != *libcurl* ]]
    observer() { "$PROGRAMS/host" "$BATS_TEST_TMPDIR/observe-openssl.so" "$1"; }
    both_ways | alike 99
    all_succeeded
}

# Only the TLS library's own words tell whose handle a transfer ran on.
@test "with the OpenSSL and GnuTLS libcurls in one process, each handle stays with its maker" {
    lab_start --tls
    export S3SHUNT_ENDPOINTS="$AWS_ENDPOINT_URL;cleartext,https://wrong.test;cleartext"
    observer() {
        "$PROGRAMS/host" "$PROGRAMS/observe-openssl.so" "$1" "$PROGRAMS/observe-gnutls.so" "$1" "$PROGRAMS/observe-openssl.so" "$1"
    }
    { both_ways && lines "$DOWN name=wrong.test route=connect-to"; } | alike 99
    [[ $(grep '^error: SSL' "$BATS_TEST_TMPDIR/shunted" | uniq | wc -l) == 3 ]]
}

@test "a deep-bound module bypasses the preload and works as before" {
    observer() { "$PROGRAMS/host" --deep "$PROGRAMS/observe-openssl.so" "$1"; }
    both_ways | alike none
    all_succeeded
}

@test "a handle that a deep-bound module frees or makes inherits nothing at a reused address" {
    local release="@release $PROGRAMS/deep.so" acquire="@acquire $PROGRAMS/deep.so"
    for _ in 1 2 3 4; do
        lines "$UP body=fields debug=1" "$release" "$DOWN" "$UP custom=1" "$release" "$acquire" "$DOWN handle=reuse"
    done | LIBCURLS='' alike 40
    all_succeeded
}

@test "transfers from a library's constructor and destructor work, also under jemalloc" {
    local jemalloc first
    jemalloc=$(cc -print-file-name=libjemalloc.so.2)
    [[ -f $jemalloc ]]
    observer() {
        local status=0
        env OBSERVE_BOOKENDS="$1" LD_PRELOAD="$first:${LD_PRELOAD:-}:$last:$PROGRAMS/bookends.so" \
            "$(type -P false)" || status=$?
        ((status == 1))
    }
    for first in '' "$jemalloc"; do
        local last=${first:-$jemalloc}
        both_ways | alike 99
        saw '^received: ' 8
    done
}

@test "after a fork in mid-transfer, parent and child both get the right bytes" {
    export RDMAV_FORK_SAFE=1
    lines {"$DOWN","$UP"}' midway=fork at=400000 driver='{easy,epoll} | LIBCURLS='' alike 99
    all_succeeded
    saw '^== in the child$' 4
}

@test "a daemon goes on with the handles that it made before it forked" {
    observer() { "$PROGRAMS/observe" "$1" | cat; }
    lines 'size=100' @daemonise "$DOWN handle=reset" "$UP handle=reset" | alike 99
    all_succeeded
    lines "$DOWN" "$UP handle=reset" @daemonise "$UP handle=reset" "$DOWN handle=reset" | LIBCURLS='' alike 99
    all_succeeded
}

@test "a program may claim descriptors 3 to 9 and fail to exec, and no descriptor of ours survives an exec" {
    echo untouched >"$BATS_TEST_TMPDIR/file"
    observer() { "$PROGRAMS/observe" "$1" 3>&- 4>&-; }
    lines "$DOWN" "$UP" @forget "@claim $BATS_TEST_TMPDIR/file" @fail-exec "$DOWN" "$UP" @forget \
        '@exec ls -v /proc/self/fd; echo done' | LIBCURLS='' alike 99
    all_succeeded
    [[ $(<"$BATS_TEST_TMPDIR/file") == untouched ]]
}
