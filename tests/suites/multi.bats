#!/usr/bin/env bats
# The multi interface. observe itself checks the messages, the counts and the handles that callbacks name.

load ../lib/lab
load ../lib/observe

setup_file() {
    lab_start
    use_small_windows
    take_over_always
}

teardown_file() {
    lab_stop
}

teardown() {
    lab_stop
    minio_stop
}

# together WORDS: a mixed load on one multi handle.
together() {
    lines {'size=2m range=1-2000000 copies=3',size=3m,size=100,'op=put size=1m copies=3'}" with_next=1 $1" "op=part size=1m $1"
}

@test "libcurl's calls to its own functions from curl_easy_perform do not start a second transfer" {
    keep_report
    lines 'size=1m range=0-999999' 'op=put size=1m before=kept inspect=0' | alike 99
    # Now and then a window's last 8 bytes are fetched twice.
    (($(lab_stat rdma_get_bytes) / 100 == 10000))
    [[ $(jq -s 'length' "$BATS_TEST_TMPDIR/report") == 2 ]]
}

@test "poll, wait, select and epoll each drive many transfers at once" {
    for driver in poll wait select epoll; do
        together "driver=$driver"
    done | alike 99
    all_succeeded
}

@test "waitfds, the notify callback and get_offt know only the program's handles" {
    need_new_libcurl
    { together driver=waitfds && together driver=notify; } | LIBCURLS=new alike 99
    all_succeeded
}

@test "a program that never reads its messages judges by the status" {
    together 'driver=poll messages=0' | alike 99
    all_succeeded
}

@test "a limit of one connection holds no transfer up" {
    { together 'driver=poll connections=1' && together 'driver=epoll connections=1'; } | alike 99
    all_succeeded
}

@test "removal and cleanup in mid-transfer store nothing and leave the other transfers alone" {
    lines {'size=2m range=0-1999999',size=3m,'op=put size=1m before=old'}' at=600000 midway='{remove,cleanup,cleanup-multi}' driver='{poll,epoll} \
        'size=2m range=0-1999999 driver=epoll midway=remove at=600000 with_next=1' 'size=4m range=0-3999999 driver=epoll' | alike 99
    saw '^result: abandoned$' 19
    saw '^stored: the old object' 6
    (($(lab_stat open_uploads) == 0))
}

@test "an upload in parts that is removed, cleaned up or aborted leaves no multipart upload open" {
    lines 'op=put size=18m before=old at=17m driver=epoll midway='{remove,cleanup,cleanup-multi,abort} |
        S3SHUNT_SPLIT_ABOVE=5m alike any
    saw '^stored: the old object' 4
    (($(lab_stat rdma_put_bytes) > 8 << 20 && $(lab_stat open_uploads) == 0))
}

@test "while the server is silent, the event loop neither blocks nor spins" {
    lines 'size=200k range=0-199999 prompt_ms=450 most_turns=200 driver='{poll,select,epoll} | alike 99 stall=500,on=all
}

@test "curl_multi_wakeup still ends a poll" {
    lines 'size=200k range=0-199999 driver=poll wakeup=1 prompt_ms=450' | alike 99 stall=500,on=all
}

@test "a program on curl_multi_socket_action and epoll moves 128 MiB each way with MinIO upstream" {
    unset S3SHUNT_MIN_SIZE S3SHUNT_WINDOW S3SHUNT_MODE
    minio_start
    lab_start --upstream "$MINIO_URL"
    lines {op=put,'op=get before=kept'}' key=large size=128m sign=program driver=epoll' | LIBCURLS=openssl alike 90
    all_succeeded
    like_plain any decline
}
