#!/usr/bin/env bats
# The full storm. STORM_SEED draws another.

load ../lib/lab
load ../lib/observe
load ../lib/endurance

teardown() {
    lab_stop
}

@test "10,000 transfers through random faults and restarts lose no byte and leak nothing" {
    lab_start
    use_small_windows
    storm "${STORM_SEED:-2}" 10000 60
}

@test "2,000 transfers do the same in the rc dialect" {
    lab_start --dialect rc
    use_small_windows
    storm "${STORM_SEED:-3}" 2000 32
}
