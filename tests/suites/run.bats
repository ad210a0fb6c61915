#!/usr/bin/env bats
# s3shunt run, and the container entrypoint.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../lib/lab
load ../lib/command

setup_file() {
    lab_start
    cd "$BATS_FILE_TMPDIR" || return
    head -c 3M /dev/urandom >data
    echo 'int puts(const char *); int main(void) { puts("started"); }' >hello.c
    cc hello.c -o hello
}

teardown_file() {
    lab_stop
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
    lab_reset
    make_signed_curl
    entrypoint=$LAB_ROOT/scripts/entrypoint
}

wait_for_file() {
    for _ in {1..200}; do
        [[ ! -s $1 ]] || return 0
        sleep 0.05
    done
    return 1
}

@test "run moves a file by RDMA and says nothing" {
    run -0 s3shunt run -- "${signed_curl[@]}" -T data "$AWS_ENDPOINT_URL/lab/run"
    [[ ! $output ]]
    went_by_rdma data run
}

@test "run and the entrypoint become the program, and keep an existing LD_PRELOAD" {
    for launcher in "s3shunt run" "$entrypoint"; do
        run -7 sh -c "echo \$\$; LD_PRELOAD=libm.so.6 exec $launcher $launcher sh -c 'echo \$\$; echo \$LD_PRELOAD; exit 7'"
        [[ ${lines[0]} == "${lines[1]}" && ${lines[2]} == libm.so.6:/*/libs3shunt.so && ${lines[2]} != *:*:* ]]
    done
}

@test "flags set their variables, lists add up, and file names become absolute" {
    run -0 s3shunt run --min-size '2 MiB' --endpoints a --endpoints='b;trusted' --report r.jsonl \
        sh -c 'cd /; echo "$S3SHUNT_MIN_SIZE|$S3SHUNT_ENDPOINTS|$S3SHUNT_REPORT|$1"' sh --mode
    [[ $output == "2 MiB|a,b;trusted|$(pwd -P)/r.jsonl|--mode" ]]
}

@test "mistakes have the statuses of env" {
    run -125 s3shunt run --memory lots -- ./hello
    says --memory "8 MiB"
    run -125 s3shunt run --fast -- ./hello
    run -125 s3shunt run
    run -126 s3shunt run ./hello.c
    run -127 s3shunt run --summary no-such-program
    [[ ${#lines[@]} == 1 ]]
}

@test "a soft memlock limit of 64 KiB is raised, and RDMA works" {
    run -0 with_memlock 65536:8388608 env LD_PRELOAD="$LAB_PRELOAD" "${signed_curl[@]}" -T data "$AWS_ENDPOINT_URL/lab/low"
    (($(lab_stat http_put_bytes) >= 3 << 20))
    for launcher in "s3shunt run" "$entrypoint"; do
        lab_reset
        # shellcheck disable=SC2086
        with_memlock 65536:8388608 $launcher "${signed_curl[@]}" -T data "$AWS_ENDPOINT_URL/lab/raised"
        went_by_rdma data raised
    done
}

@test "a static program and a musl one are named, and start" {
    cc -static hello.c -o static
    run -0 s3shunt run ./static
    says "statically linked" started
    musl-gcc hello.c -o musl
    printf '#!%s\n' "$PWD/musl" >musl-script
    chmod +x musl-script
    for program in ./musl ./musl-script; do
        run -0 s3shunt run $program
        says "uses musl" started
    done
    run -0 s3shunt run --log error ./musl
    [[ $output == started ]]
}

@test "a setuid program and one with capabilities are named" {
    install -m 4700 hello setuid
    run -0 s3shunt run ./setuid
    says setuid "ignores LD_PRELOAD" started
    install -m 700 hello capable
    PATH=$PATH:/sbin setcap cap_ipc_lock+p capable || skip "only root can give a file capabilities"
    run -0 s3shunt run ./capable
    says capabilities "ignores LD_PRELOAD" started
}

@test "another HTTP stack is named, and a shell or an interpreter is not" {
    echo '__attribute__((section(".go.buildinfo"))) char go[] = "Go";' | cc hello.c -x c - -o go
    run -0 s3shunt run ./go
    says "another HTTP stack" Go started
    printf '#!/usr/bin/env python3\nif False:\n    import boto3\n' >boto.py
    chmod +x boto.py
    run -0 s3shunt run ./boto.py
    says "without libcurl"
    run -0 s3shunt run python3 -c pass
    [[ ! $output ]]
}

@test "PHP is reached although it binds deeply, and the programs that it starts still run" {
    php -r 'exit(!extension_loaded("curl"));' || skip "php-curl is not installed"
    s3shunt run php "$LAB_ROOT/tests/clients/php_client.php" PUT data "$AWS_ENDPOINT_URL/lab/php"
    went_by_rdma data php
    run -0 s3shunt run php -r 'system("./hello"); echo basename(PHP_BINARY);'
    [[ $output == started$'\n'php* ]]
}

@test "--summary counts every process, and leaves the user's report to transfers" {
    run -3 --separate-stderr s3shunt run --summary --report both.jsonl -- \
        sh -c '"$@" -T data; "$@" -T hello.c; echo out; exit 3' sh "${signed_curl[@]}" "$AWS_ENDPOINT_URL/lab/summary"
    [[ $output == out ]]
    says "3 MiB of 3.0 MiB (99.9%) went by RDMA, in 2 transfers" small:
    [[ $(jq -r .reason both.jsonl | xargs) == "rdma small" ]]
}

@test "--summary tells no libcurl from no S3, and leaves no file" {
    export TMPDIR=$BATS_TEST_TMPDIR
    run -0 s3shunt run --summary ./hello
    says "no libcurl call was seen"
    run -0 s3shunt run --summary curl -q -s file:///dev/null
    says "no S3 PUT or GET"
    [[ ! $(ls "$TMPDIR") ]]
}

@test "under --summary, signals reach the program and its fate is ours" {
    s3shunt run --summary sh -c 'trap "exit 9" USR1; echo >ready; for i in $(seq 200); do sleep 0.05; done' 3>&- &
    wait_for_file ready
    kill -USR1 $!
    status=0
    wait $! || status=$?
    ((status == 9))
    run -0 python3 -c 'import subprocess, sys; print(subprocess.call(sys.argv[1:]))' \
        s3shunt run --summary sh -c 'kill -TERM $$'
    [[ ${lines[-1]} == -15 ]]
}

@test "the entrypoint starts its command with no device, no library, or one that cannot be loaded" {
    SOFTNIC_DEVICES=0 "$entrypoint" "${signed_curl[@]}" -T data "$AWS_ENDPOINT_URL/lab/no-device"
    (($(lab_stat http_put_bytes) == 3 << 20))
    mkdir -p bare/bin
    cp "$entrypoint" bare/bin/
    run -0 env PATH=/nowhere bare/bin/entrypoint ./hello
    says "not found" started
    echo 'int absent(void); int (*call)(void) = absent;' | cc -shared -fPIC -x c - -o bare/bin/libs3shunt.so
    run -0 bare/bin/entrypoint ./hello
    says "cannot load the library" started
}
