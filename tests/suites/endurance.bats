#!/usr/bin/env bats
# bats file_tags=slow
# Each allocation and each verbs call fails in turn, and a short storm of faults. tests/long/ has the full storm.

load ../lib/lab
load ../lib/observe
load ../lib/endurance

setup() {
    lab_start
    use_small_windows
}

teardown() {
    lab_stop
}

there_and_back() {
    lines "op=put size=300k $*" "size=300k range=0-307199 $*"
}

@test "each allocation fails in turn under curl_easy_perform" {
    there_and_back sign=program | fail_each_allocation
}

@test "each allocation fails in turn under curl_multi_socket_action" {
    there_and_back driver=epoll | fail_each_allocation
}

@test "each verbs call fails in turn" {
    there_and_back | fail_each_verbs_call
}

@test "each verbs and RDMA CM call fails in turn in the rc dialect" {
    lab_start --dialect rc
    there_and_back | fail_each_verbs_call
}

@test "1,000 transfers through random faults and restarts lose no byte and leak nothing" {
    storm 1 1000 32
}
