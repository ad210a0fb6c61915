#!/usr/bin/env bats
# S3SHUNT_OPT_BUFFER on host memory, on softnic.
# shellcheck disable=SC2154

bats_require_minimum_version 1.5.0
load ../lib/lab
load ../lib/buffer

setup_file() {
    buffer_setup_file
}

teardown_file() {
    lab_stop
}

setup() {
    buffer_setup
}

teardown() {
    buffer_teardown
}

# A step that prints how much is registered.
LIVE='sh=softnic-stat live_bytes'

@test "without the preload libcurl does not know the option" {
    run -48 "$LAB_BUILD/tests/cuda/own_buffer" new=host:100 name
}

@test "an unaligned buffer goes up and comes down by RDMA" {
    round_trip host
    went_by_rdma
}

@test "so it does on a multi handle" {
    round_trip host multi
    went_by_rdma
}

@test "so it does in the rc dialect" {
    lab_start --dialect rc
    round_trip host
    went_by_rdma
}

@test "the option is honoured for small bodies, other hosts, no device and declines" {
    scenario_every_path host
}

@test "the option is honoured over https" {
    lab_start --tls
    round_trip host
    went_by_http
}

@test "a range lands at the start of the buffer" {
    scenario_range host
}

@test "an error or a 304 leaves the buffer as it was" {
    scenario_no_payload host
}

@test "a short object leaves the rest as it was" {
    scenario_short_object host
}

@test "a download that does not fit fails, and writes nothing past the end" {
    scenario_too_large host
}

@test "bytes that the server did not deliver are fetched again" {
    scenario_undelivered host
}

@test "an upload that is corrupted on the way is refused, and sent again" {
    scenario_corrupt_upload host
}

@test "the key is dead once a transfer has timed out or been removed" {
    scenario_late_write host
}

@test "the option is honoured after a redirect, which no token follows" {
    lab_start --fault "redirect=$AWS_ENDPOINT_URL,on=all,op=get+put+head"
    round_trip host follow
    lab_stop
    is "$(lab_stat http_put_bytes)" == "$SIZE"
    is "$(lab_stat token_requests)" == 0
}

@test "an upload sends as much of the buffer as libcurl was told, and no more than it holds" {
    program "new=host:$SIZE" load=large name "upload-size=$((2 * MIB))" "put=$key" upload-size=0 "put=$key-empty" \
        "upload-size=$((SIZE + 1))" "put=$key-long"
    prints "0 200 $((2 * MIB)) 0" "0 200 0 0" "[1-9]* 0 0 0 *buffer*"
    stored "$key" | cmp - <(piece large 0 $((2 * MIB)))
    is "$(stored "$key-empty" | wc -c)" == 0
    run ! stored "$key-long"
}

@test "only the named bytes are registered, once, for as long as any handle names them" {
    local length=$((4 * MIB + 1)) fetch=("range=0-$((4 * MIB))" get=large)
    local fetched="0 206 $length 0"
    program "new=host:$SIZE" "name=5:$length" "$LIVE" "${fetch[@]}" get=large duplicate=1 get=large \
        handle=2 "name=5:$length" "${fetch[@]}" "$LIVE" \
        cleanup handle=0 reset "$LIVE" handle=1 name=none "$LIVE" get=large
    prints 0 "$fetched" "$fetched" "$fetched" "$fetched" $length $length 0 "0 206 $length $length"
    is "$(nic registrations)" == 2 # and one of the pool's, for the callback
}

@test "a key is replaced before the bytes serve the other direction" {
    program "new=host:$SIZE" name "range=0-$((SIZE - 1))" get=large "$LIVE" \
        handle=1 "name=9:$SMALL" "put=$key" "$LIVE"
    prints "0 206 $SIZE 0" "$SIZE" "0 200 $SMALL 0" 0
}

@test "overlapping buffers go up at once, from read-only memory" {
    program "new=host:$SIZE" load=large read-only multi name "put=$key-0" \
        handle=1 "name=1:$((6 * MIB))" "put=$key-1" handle=2 name "put=$key-2" run
    prints "0 200 $SIZE 0" "0 200 $((6 * MIB)) 0" "0 200 $SIZE 0"
    is "$(lab_stat http_put_bytes)" == 0
    stored "$key-0" | cmp - large
    stored "$key-1" | cmp - <(piece large 1 $((6 * MIB)))
    stored "$key-2" | cmp - large
}

@test "neighbours in one page come down at once" {
    local half=$((SIZE / 2))
    program "new=host:$SIZE" multi "name=0:$half" "range=0-$((half - 1))" get=large \
        handle=1 "name=$half:$((SIZE - half))" "range=$half-$((SIZE - 1))" get=large run save=after
    prints "0 206 $half 0" "0 206 $((SIZE - half)) 0"
    cmp after large
    is "$(lab_stat http_get_bytes)" == 0
}

@test "memory that would fault is an error with a message" {
    program "new=host:$SIZE" name read-only get=large get=small "name=0:$((1 << 46))" "put=$key"
    prints "23 *read-only*" "23 *read-only*" "[1-9]* 0 0 0 *neither readable*"
}

@test "a buffer above the locked-memory limit goes through the pool" {
    knob memlock $((9 * MIB))
    program "new=host:$SIZE" name "range=0-$((SIZE - 1))" get=large get=large save=after
    prints "0 206 $SIZE 0" "0 206 $SIZE 0"
    cmp after large
    is "$(lab_stat http_get_bytes)" == 0
}

@test "a forked child registers the buffer for itself" {
    program "new=host:$SIZE" name "range=0-$((SIZE - 1))" get=large fork \
        handle=1 name load=before "range=0-$((SIZE - 1))" get=large save=after
    prints "0 206 $SIZE 0" "0 206 $SIZE 0"
    cmp after large
    is "$(lab_stat http_get_bytes)" == 0
}

@test "the manual's host example works as C and as C++, and without the preload" {
    example 1 example.c
    cc -std=c99 -Wall -Wextra -Wpedantic -Werror -I"$LAB_ROOT/preload" example.c -lcurl -o as-c
    c++ -x c++ -Wall -Wextra -Wpedantic -Werror -I"$LAB_ROOT/preload" example.c -lcurl -o as-c++
    for example in as-c as-c++; do
        count_from_here
        run -0 shunted ./$example "$AWS_ENDPOINT_URL/lab/$key"
        went_by_rdma
    done
    run -1 ./as-c "$AWS_ENDPOINT_URL/lab/$key"
    [[ $output == *'not preloaded'* ]]
}
