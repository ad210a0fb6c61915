#!/usr/bin/env bats
# The fallback cases of the clients suite, at the size that it uses for RDMA.

load ../lib/lab
load ../lib/clients

setup_file() {
    minio_start
    lab_start --upstream "$MINIO_URL"
}

teardown_file() {
    lab_stop
    minio_stop
}

teardown() {
    remove_files
}

with_each_client() {
    local each
    for each in $(client list); do
        use_client "$each"
        "$@"
    done
}

@test "every client moves 128 MiB when the server declines" {
    with_each_client survives_declines 128
}

@test "every client moves 128 MiB against plain MinIO" {
    with_each_client survives_plain_minio 128
}
