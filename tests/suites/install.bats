#!/usr/bin/env bats
# A clone is installed as the manual says and then deleted, and the manual's examples run on what was installed.
# bats file_tags=slow
# shellcheck disable=SC2030,SC2031,SC2154

load ../lib/lab
load ../lib/command

setup_file() {
    lab_start
    cd "$BATS_FILE_TMPDIR" || return
    # The working tree's changes come along, so that they are what is tested.
    git clone -q "file://$LAB_ROOT" source
    git -C "$LAB_ROOT" ls-files -z --modified --others --exclude-standard |
        tar -C "$LAB_ROOT" --null --ignore-failed-read -T - -c | tar -C source -x
    (cd source && examples_of install.md | HOME=$BATS_FILE_TMPDIR bash -e)
    rm -rf source
    export prefix=$BATS_FILE_TMPDIR/.local
    export PATH=$prefix/bin:$PATH
    head -c 3M /dev/urandom >data
}

teardown_file() {
    lab_stop
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    lab_reset
    make_signed_curl
    data=$BATS_FILE_TMPDIR/data
}

@test "the command and the entrypoint move a file by RDMA with the source gone" {
    for launcher in "s3shunt run" s3shunt-entrypoint; do
        lab_reset
        $launcher "${signed_curl[@]}" -T "$data" "$AWS_ENDPOINT_URL/lab/installed"
        went_by_rdma "$data" installed
        [[ $($launcher printenv LD_PRELOAD) == "$prefix"/* ]]
    done
}

@test "the prefix can be moved, even to a name with a space, and the command linked from elsewhere" {
    cp -a "$prefix" "new place"
    ln -s "new place/bin/s3shunt" link
    ./link run "${signed_curl[@]}" -T "$data" "$AWS_ENDPOINT_URL/lab/moved"
    went_by_rdma "$data" moved
    ./link run cat /proc/self/maps | grep -q "/new place/.*/libs3shunt.so"
}

@test "the header, pkg-config file, man pages and completion work" {
    PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name s3shunt.pc)")
    export PKG_CONFIG_PATH
    [[ -f $(pkg-config --variable preload s3shunt) ]]
    # shellcheck disable=SC2046
    printf '#include <s3shunt.h>\nint option = S3SHUNT_OPT_BUFFER;\n' | cc $(pkg-config --cflags s3shunt) -fsyntax-only -x c -
    run -0 groff -man -ww -z "$prefix"/share/man/man1/s3shunt.1 "$prefix"/share/man/man7/s3shunt.7
    [[ ! $output ]]
    # shellcheck disable=SC1091
    source "$prefix/share/bash-completion/completions/s3shunt"
    COMP_WORDS=(s3shunt run --m) COMP_CWORD=2
    _s3shunt
    [[ ${COMPREPLY[*]} == "--mode --min-size --memory" ]]
}

@test "nothing asks for a glibc newer than 2.34" {
    newest=$(objdump -p "$prefix/bin/s3shunt" "$(find "$prefix" -name libs3shunt.so)" | grep -o 'GLIBC_.*' | sort -V | tail -n 1)
    [[ $newest == GLIBC_2.34 ]]
}

@test "the manual's tables are current" {
    "$LAB_ROOT/scripts/update-docs" --check
}

@test "the manual's examples run" {
    for page in command.md containers.md first-run.md troubleshooting.md; do
        [[ $(examples_of $page) ]]
        bash -e -o pipefail <(examples_of $page)
    done
    (($(lab_stat rdma_put_bytes) >= 68 << 20))
}

@test "the demo shows both ways leaving HTTP" {
    run -0 "$LAB_ROOT/scripts/demo" 16
    (($(grep -cE '^(up|down)load, s3shunt run -- curl +[0-9.]+ MiB +16\.0 MiB' <<<"$output") == 2))
    (($(grep -cE '^(up|down)load, curl +16\.0 MiB +0\.0 MiB' <<<"$output") == 2))
}

@test "the manual's settings are well formed" {
    run -0 bash -e <(examples_of settings.md && echo 's3shunt run --log info curl -q -s file:///dev/null')
    [[ ! $output ]]
}
