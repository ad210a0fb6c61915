#!/usr/bin/env bats
# bats file_tags=slow
# The whole product on the kernel's own RDMA stack, in one boot of the guest.

load ../lib/lab

@test "curl and a self-signing client move their bytes with rc on Soft-RoCE, and a lost rail costs none" {
    command -v qemu-system-x86_64 >/dev/null || skip "no QEMU: scripts/setup guest installs it"
    RDMA_VM_RAILS=2 RDMA_VM_LINKS=veth RDMA_VM_TIMEOUT=500 \
        "$LAB_ROOT/scripts/lab" --fabric soft-roce -- bash "$BATS_TEST_DIRNAME/../lib/in-guest.bash"
}
