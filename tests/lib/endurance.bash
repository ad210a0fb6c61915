# Failing calls in turn, and the storm: shared by the suite that CI runs and the long one.
# shellcheck shell=bash

# survives WHAT: under one injected failure, each transfer is right or ends with a clean CURLcode.
survives() {
    local transcript=$BATS_TEST_TMPDIR/starved status=0
    timeout 60 env LD_PRELOAD="$PROGRAMS/starve.so:$LAB_PRELOAD" STARVE_TALLY="$BATS_TEST_TMPDIR/tally" \
        "$PROGRAMS/observe" "$BATS_TEST_TMPDIR/script" >"$transcript" 2>"$transcript.log" || status=$?
    if ((status == 0)) && [[ ! -s $SOFTNIC_DIR/violations ]]; then
        # Only CURLE_OUT_OF_MEMORY may stand in for the right result.
        ! cmp -s "$BATS_TEST_TMPDIR/plain" "$transcript" || return 0
        ! grep -q '^result: 27$' "$transcript" || return 0
    fi
    echo "with $1 failing, observe ended with status $status"
    diff -U0 -F '^== ' "$BATS_TEST_TMPDIR/plain" "$transcript" | head -n 30
    cat "$transcript.log" "$SOFTNIC_DIR/violations" 2>/dev/null
    return 1
}

# survives_without_leak WHAT MOST-BLOCKS
survives_without_leak() {
    local blocks
    survives "$1" || return
    read -r _ blocks <"$BATS_TEST_TMPDIR/tally"
    ((blocks <= $2)) || { echo "with $1 failing, $blocks blocks were left instead of $2" && return 1; }
}

# Runs the script without a failure, and sets $allocations and $blocks, which the library keeps until the process ends.
take_baseline() {
    export STARVE_LIBRARY=libs3shunt
    take_script
    compare 50
    survives nothing
    read -r allocations blocks <"$BATS_TEST_TMPDIR/tally"
    ((allocations > 20))
}

fail_each_allocation() {
    local allocations blocks number
    take_baseline
    for ((number = 1; number <= allocations; number++)); do
        STARVE_NUMBER=$number survives_without_leak "allocation $number" "$blocks"
    done
    (($(lab_stat empty_puts) == 0))
}

softnic_stat() {
    "$LAB_BUILD/tests/softnic/softnic-stat" "$@"
}

# A failing verbs call is no excuse for any CURLcode: HTTP is always there.
fail_each_verbs_call() {
    local allocations blocks number calls
    take_baseline
    calls=$(softnic_stat calls)
    survives nothing
    calls=$(($(softnic_stat calls) - calls))
    for ((number = 1; number <= calls; number++)); do
        SOFTNIC_FAIL=$number survives_without_leak "verbs call $number" "$blocks"
        cmp "$BATS_TEST_TMPDIR"/{plain,starved}
    done
    ((calls > 5 && $(softnic_stat injected_failures) > calls / 2 && $(lab_stat empty_puts) == 0))
}

# storm SEED TRANSFERS NAMES
storm() {
    local census=$BATS_TEST_TMPDIR/census dialect=${S3SHUNT_ENDPOINTS:+;${S3SHUNT_ENDPOINTS#*;}}
    lab_reset
    S3SHUNT_ENDPOINTS=$(seq -s , -f "e%.0f.test$dialect" 0 $(($3 - 1))) S3SHUNT_MEMORY=8m S3SHUNT_LOG=error \
        shunted "$PROGRAMS/storm" "$@" >"$census.lines"
    jq -s '[range(0; length; 2) as $i | .[$i] + .[$i + 1]]' "$census.lines" >"$census"
    jq -c '.[]' "$census"
    lab_control GET stats
    # RDMA was still in use in the last fifth, and the second half held no more than the first.
    jq -e '
        def growth(f): (.[5:] | map(f) | min) - (.[:5] | map(f) | max);
        def lately(f): (.[-1] | f) - (.[-3] | f);
        lately(.bytes_read) > 0 and lately(.bytes_written) > 0 and
        lately(.bytes_read + .bytes_written) > lately(.bytes) / 3 and
        .[-1].succeeded > .[-1].transfers * 0.9 and all(.live_bytes <= 8388608) and
        growth(.descriptors) <= 2 and growth(.threads) <= 0 and growth(.live_regions) <= 2 and
        growth(.heap) < 262144 and growth(.resident) < 4194304' "$census"
    (($(lab_stat late_writes_landed) == 0 && $(lab_stat redirected_tokens) == 0))
    [[ ! -s $SOFTNIC_DIR/violations ]]
}
