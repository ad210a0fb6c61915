#!/usr/bin/env bats
# bats file_tags=slow
# The test fabrics themselves, where a real kernel is needed. The guest boots once.

load ../lib/lab

in_guest() {
    local softnic=$LAB_BUILD/tests/softnic copy=$TMPDIR/softnic
    local rc_test=$softnic/checks/rc_test
    step() {
        "${@:2}" &>"$OUT/$1"
        echo $? >"$OUT/$1.status"
    }
    step moves "$rc_test" 192.0.2.1
    step cut "$rc_test" 192.0.2.1 'rail cut 0'
    step other-rail "$rc_test" 192.0.2.17
    rail mend 0
    step mended "$rc_test" 192.0.2.1

    # The checkout may be closed to other users.
    mkdir "$copy"
    cp "$softnic"/{lib*.so.1,softnic-stat,checks/rules_test} "$LAB_ROOT/tests/softnic/checks/on-softnic" "$copy"
    chmod -R a+rX "$copy"
    echo 1 >/proc/sys/kernel/yama/ptrace_scope &&
        step yama setpriv --reuid 65534 --regid 65534 --clear-groups "$copy/on-softnic" "$copy" "$copy/rules_test"
}

setup_file() {
    RDMA_VM_OUT=$BATS_FILE_TMPDIR RDMA_VM_RAILS=2 RDMA_VM_LINKS=veth RDMA_VM_ENV=LAB_BUILD \
        "$LAB_ROOT/scripts/rdma-vm" bash -c "$(declare -p LAB_ROOT && declare -f in_guest); in_guest"
}

passed() {
    cat "$BATS_FILE_TMPDIR/$1"
    [[ $(<"$BATS_FILE_TMPDIR/$1.status") == 0 ]]
}

@test "the RC initiator moves bytes and reports refusals on Soft-RoCE" {
    passed moves
}

@test "a rail cut in mid-transfer fails it, spares the other rail, and can be mended" {
    passed cut
    passed other-rail
    passed mended
}

@test "softnic works for an ordinary user under Yama" {
    passed yama
}
