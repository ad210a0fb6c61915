#!/usr/bin/env bats
# Each CRC path against the definition, on the processors that would choose it. crc_paths prints the paths that it ran.
# QEMU 7 emulates neither VPCLMULQDQ nor AVX-512, so those two run only where this machine has them.

setup() {
    root=$BATS_TEST_DIRNAME/../..
    native=${LAB_BUILD:-$root/build}/tests/unit/crc_paths
}

# build_with COMPILER: a static program, which an emulator can run whatever the main build's sanitizers.
build_with() {
    command -v "$1" >/dev/null || skip "$1 is not installed"
    "$1" -O2 -static -Wall -Wextra -Werror -Wno-psabi -D_GNU_SOURCE -I "$root" -o "$BATS_TEST_TMPDIR/paths" \
        "$root"/core/checksum/crc*.c "$root/tests/unit/crc_paths.c"
}

has_flags() {
    local flag
    for flag; do
        grep -qw "$flag" /proc/cpuinfo || return
    done
}

@test "this processor gets every path that its flags allow" {
    expected=table
    ! has_flags pmull || expected="pmull $expected"
    ! has_flags pclmulqdq || expected="pclmul $expected"
    ! has_flags vpclmulqdq avx2 || expected="vpclmul256 $expected"
    ! has_flags vpclmulqdq avx512f || expected="vpclmul512 $expected"
    run "$native"
    [ "$status" -eq 0 ]
    [ "$output" = "$expected" ]
}

@test "Nehalem gets the table, and Westmere PCLMULQDQ" {
    command -v qemu-x86_64 >/dev/null || skip "qemu-user is not installed"
    build_with x86_64-linux-gnu-gcc
    [ "$(qemu-x86_64 -cpu Nehalem "$BATS_TEST_TMPDIR/paths")" = table ]
    [ "$(qemu-x86_64 -cpu Westmere "$BATS_TEST_TMPDIR/paths")" = "pclmul table" ]
}

@test "Arm gets PMULL" {
    command -v qemu-aarch64 >/dev/null || skip "qemu-user is not installed"
    build_with aarch64-linux-gnu-gcc
    [ "$(qemu-aarch64 -cpu cortex-a72 "$BATS_TEST_TMPDIR/paths")" = "pmull table" ]
}
