#!/usr/bin/env bats
# bats file_tags=slow

load ../lib/lab

@test "rails, revocation, fork and memory limits hold on Soft-RoCE" {
    command -v qemu-system-x86_64 >/dev/null || skip "no QEMU: scripts/setup guest installs it"
    RDMA_VM_RAILS=2 "$LAB_ROOT/scripts/rdma-vm" "$LAB_BUILD/tests/fabric/soft_roce_test"
}
