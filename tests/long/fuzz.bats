#!/usr/bin/env bats

@test "no fuzz target finds a fault" {
    "$BATS_TEST_DIRNAME/../fuzz/run" "${FUZZ_SECONDS:-20}"
}
