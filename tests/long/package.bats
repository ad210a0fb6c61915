#!/usr/bin/env bats
# The Debian package in a clean root, and the library on glibc 2.34. Needs root and the Debian mirror.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/lab
load ../lib/command

setup_file() {
    ((EUID == 0)) || return 0
    "$LAB_ROOT/scripts/setup" long conda-glibc
    export clean=$BATS_FILE_TMPDIR/clean bare=$BATS_FILE_TMPDIR/bare
    local mirror
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' | head -n 1)
    debootstrap --variant=minbase bookworm "$clean" "$mirror"
    cp -a "$clean" "$bare"
    apt-config dump | grep -i '^Acquire::.*proxy' >"$clean/etc/apt/apt.conf.d/proxy" || true
    "$LAB_ROOT/scripts/package-deb" "$clean/packages"
    chroot "$clean" sh -ec "$(sed -n 's/^RUN \(apt-get.*\)/\1/p' "$LAB_ROOT/docs/examples/Containerfile")"
    head -c 3M /dev/urandom >"$clean/data"

    # The fabric's folder has the same name inside the root as outside.
    export SOFTNIC_DIR=$clean/softnic
    mkdir -m 777 "$SOFTNIC_DIR"
    mkdir -p "$clean$clean"
    ln -s /softnic "$clean$SOFTNIC_DIR"
    lab_start
    cp -L "$LAB_BUILD"/tests/softnic/*.so.1 "$clean/softnic"
}

teardown_file() {
    lab_stop
}

setup() {
    ((EUID == 0)) || skip "debootstrap and chroot need root"
    lab_reset
    make_signed_curl
}

# as_nobody ROOT [VARIABLE=VALUE]... COMMAND...: /proc is mounted in a namespace that ends with the command.
as_nobody() {
    unshare --mount sh -ec 'mount -t proc proc "$0/proc"; exec chroot --userspec 65534:65534 "$0" "$@"' "$1" \
        env -u LD_LIBRARY_PATH PATH=/usr/bin "${@:2}"
}

@test "a user who is not root moves a file by RDMA through the entrypoint" {
    as_nobody "$clean" LD_LIBRARY_PATH=/softnic s3shunt-entrypoint "${signed_curl[@]}" -T /data "$AWS_ENDPOINT_URL/lab/deb"
    went_by_rdma "$clean/data" deb
    run -0 as_nobody "$clean" LD_LIBRARY_PATH=/softnic s3shunt-entrypoint s3shunt doctor s3://lab
    says "RDMA works"
}

@test "with the real rdma-core and no usable device, the command runs over HTTP" {
    as_nobody "$clean" s3shunt-entrypoint "${signed_curl[@]}" -T /data "$AWS_ENDPOINT_URL/lab/plain"
    (($(lab_stat http_put_bytes) == 3 << 20))
}

@test "s3shunt-drop serves a root that has neither s3shunt nor rdma-core" {
    install -d -m 777 "$clean/s3shunt"
    as_nobody "$clean" s3shunt-drop /s3shunt
    cp -a "$clean/s3shunt" "$bare/"
    run -0 as_nobody "$bare" /s3shunt/s3shunt-entrypoint sh -ec \
        'grep libs3shunt /proc/self/maps; echo "$RDMAV_DRIVERS"; ldd -r /s3shunt/rdma/*.so*'
    says /s3shunt/libs3shunt.so mlx5 "libibverbs.so.1 => /s3shunt/rdma/"
    [[ $output != *"not found"* && $output != *undefined* ]]
}

@test "the library loads on glibc 2.34" {
    loader=$(find "$HOME/.cache/s3shunt/conda-glibc" -name 'ld-linux*.so.*' -print -quit) || true
    [[ $loader ]] || skip "glibc 2.34 comes from conda-forge"
    library=$(find "$clean/usr/lib" -name libs3shunt.so)
    cc -x c - -o "$BATS_TEST_TMPDIR/probe" <<'C'
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
int main(void) { printf("%s %d", gnu_get_libc_version(), dlsym(0, "curl_easy_perform") != 0); }
C
    LD_BIND_NOW=1 run -0 "$loader" --library-path "${loader%/*}" --preload "$library" "$BATS_TEST_TMPDIR/probe"
    [[ $output == "2.34 1" ]]
}
