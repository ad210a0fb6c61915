#!/usr/bin/env bats
# bats file_tags=slow
# Many threads and many handles under the sanitizers, within a small S3SHUNT_MEMORY.
# shellcheck disable=SC2317 # `transcribe` calls each test's observer

load ../lib/lab
load ../lib/observe

setup() {
    lab_start
    use_small_windows
    export S3SHUNT_MEMORY=$((16 << 20))
}

teardown() {
    lab_stop
}

# Builds only the preload and observe. The gateway and softnic stay as they are.
sanitize() {
    local build=$LAB_BUILD/sanitize-${1%,*}
    [[ -f $build/build.ninja ]] || meson setup -Dtests=true -Db_sanitize="$1" -Db_lundef=false -Doptimization=0 "$build" "$LAB_ROOT" >/dev/null
    ninja -C "$build" --quiet preload/libs3shunt.so tests/programs/observe
    sanitized=$build
    export LAB_PRELOAD=$build/preload/libs3shunt.so
    LAB_SANITIZER=$(ldd "$LAB_PRELOAD" | awk '/lib[at]san/ { print $3 }')
    export LAB_SANITIZER TSAN_OPTIONS=halt_on_error=1 UBSAN_OPTIONS=halt_on_error=1
}

# The runtime must be first among the preloads of the sanitized program, and of no other.
run_sanitized() {
    local preload=${LD_PRELOAD:-}
    LD_PRELOAD='' timeout 200 setarch -R env LD_PRELOAD="$preload" "$sanitized/tests/programs/observe" "$@"
}

within_memory() {
    local peak
    peak=$(softnic_stat peak_bytes)
    ((peak > 0 && peak <= S3SHUNT_MEMORY))
}

on_64_threads() {
    observer() { run_sanitized --threads 64 "$1"; }
    lines 'size=1m range=1-999999 sign=program' 'op=put size=200k handle=reset' 'size=1m range=1-999999 driver=poll share=1' \
        'op=part size=200k sign=program payload=chunked checksum=crc32 driver=epoll' 'size=1m' | LIBCURLS=openssl alike 10
    all_succeeded
    within_memory
}

on_one_multi() {
    observer() { run_sanitized "$1"; }
    lines 'op=put size=100k copies=32 driver=epoll with_next=1' 'size=600k range=1-599999 sign=program copies=128 driver=epoll with_next=1' \
        'op=part size=101k copies=96 driver=epoll' | LIBCURLS=openssl alike 10
    saw '^received: ' 256
    within_memory
}

@test "64 threads run clean under the thread sanitizer" {
    sanitize thread
    on_64_threads
}

@test "256 handles on one multi run clean under the thread sanitizer" {
    sanitize thread
    on_one_multi
}

@test "64 threads run clean under the address sanitizer" {
    sanitize address,undefined
    on_64_threads
}

@test "256 handles on one multi run clean under the address sanitizer" {
    sanitize address,undefined
    on_one_multi
}

# libcurl 7.88 leaks by itself on some of these.
@test "random handles run clean under the address sanitizer" {
    need_new_libcurl
    sanitize address,undefined
    observer() { run_sanitized "$1"; }
    "$LAB_ROOT/tests/programs/draw.py" 6 200 --new-libcurl | LIBCURLS=new alike 30
}
