# Failing calls in turn, and the storm: shared by the suite that CI runs and the long one.
# shellcheck shell=bash

# survives WHAT: under one injected failure, each transfer is right or ends with CURLE_OUT_OF_MEMORY.
survives() {
    local transcript=$BATS_TEST_TMPDIR/starved status=0
    timeout 60 env LD_PRELOAD="$PROGRAMS/starve.so:$LAB_PRELOAD" STARVE_TALLY="$BATS_TEST_TMPDIR/tally" \
        "$PROGRAMS/observe" "$BATS_TEST_TMPDIR/script" >"$transcript" 2>"$transcript.log" || status=$?
    if ((status == 0)) && [[ ! -s $SOFTNIC_DIR/violations ]]; then
        # observe has checked the bytes. The ETag may differ, since an upload that gets no buffer may go in parts.
        (($(grep -Ec '^(received: |result: 27$)' "$transcript") != $(grep -c '^== ' "$transcript"))) || return 0
    fi
    echo "with $1 failing, observe ended with status $status"
    diff -U0 -F '^== ' "$BATS_TEST_TMPDIR/plain" "$transcript" | head -n 30
    cat "$transcript.log" "$SOFTNIC_DIR/violations" 2>/dev/null
    return 1
}

# A leak is a place that leaves more blocks than it does without the failure. One that frees none even then fills a table
# that lasts as long as the process; the storm shows that those stay bounded.
survives_without_leak() {
    local leaks
    survives "$1" || return
    leaks=$(awk 'NR == FNR { made[$1] = $2; left[$1] = $3; next }
                 $3 > left[$1] + 0 && !(made[$1] && made[$1] == left[$1]) { print $1 }' "$BATS_TEST_TMPDIR"/{baseline,tally})
    [[ $leaks ]] || return 0
    # The server may not yet have closed an rc connection, which the listener then ages out.
    leaks=$(addr2line -fp -e "$LAB_PRELOAD" <<<"$leaks" | grep -v '^admit at .*/listener.c') || return 0
    echo "with $1 failing, blocks were left from: $leaks"
    return 1
}

# take_baseline [FAULT]...: runs the script without a failure, and sets $allocations.
take_baseline() {
    export STARVE_LIBRARY=libs3shunt
    take_script
    transcribe plain
    transcribe shunted "$@"
    (($(lab_stat token_requests) > 0))
    survives nothing
    mv "$BATS_TEST_TMPDIR"/{tally,baseline}
    read -r allocations <"$BATS_TEST_TMPDIR/baseline"
    ((allocations > 20))
}

# fail_each_allocation [FAULT]... <SCRIPT
fail_each_allocation() {
    local allocations number
    take_baseline "$@"
    for ((number = 1; number <= allocations; number++)); do
        STARVE_NUMBER=$number survives_without_leak "allocation $number"
    done
    (($(lab_stat empty_puts) == 0))
}

# A failing verbs call is no excuse for any CURLcode: HTTP is always there.
fail_each_verbs_call() {
    local allocations number calls
    take_baseline
    calls=$(softnic_stat calls)
    survives nothing
    calls=$(($(softnic_stat calls) - calls))
    for ((number = 1; number <= calls; number++)); do
        SOFTNIC_FAIL=$number survives_without_leak "verbs call $number"
        (($(grep -c '^result: 0$' "$BATS_TEST_TMPDIR/starved") == 2))
    done
    ((calls > 5 && $(softnic_stat injected_failures) > calls / 2 && $(lab_stat empty_puts) == 0))
}

# storm SEED TRANSFERS NAMES
storm() {
    local census=$BATS_TEST_TMPDIR/census
    use_names "$3"
    lab_reset
    S3SHUNT_MEMORY=8m S3SHUNT_LOG=error shunted "$PROGRAMS/storm" "$@" >"$census.lines"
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
    (($(lab_stat redirected_tokens) == 0))
    [[ ! -s $SOFTNIC_DIR/violations ]]
}
