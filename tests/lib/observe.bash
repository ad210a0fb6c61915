# Runs scripts for tests/programs/observe with and without the preload, and compares what the program saw.
# shellcheck shell=bash

PROGRAMS=$LAB_BUILD/tests/programs
NEW_LIBCURL=$HOME/.cache/s3shunt/conda-tools/lib

# Low thresholds, so that a body of 1 MiB already takes several windows.
use_small_windows() {
    export S3SHUNT_MIN_SIZE=64k S3SHUNT_WINDOW=256k
}

# Whether a download of unknown size is worth taking over depends on how fast the server answered. This takes each over.
take_over_always() {
    export S3SHUNT_MODE=require
}

# A report makes a job of every transfer, which is not the path that users get. So only some tests ask for one.
keep_report() {
    export S3SHUNT_REPORT=$BATS_TEST_TMPDIR/report
}

# use_names COUNT: declines are remembered for each endpoint, so under more names the gateway is sent more tokens.
use_names() {
    local options=${S3SHUNT_ENDPOINTS:+;${S3SHUNT_ENDPOINTS#*;}}
    S3SHUNT_ENDPOINTS=$AWS_ENDPOINT_URL$options,$(seq -s , -f "e%.0f.test$options" 0 $(($1 - 1)))
    export S3SHUNT_ENDPOINTS
}

need_new_libcurl() {
    [[ -e $NEW_LIBCURL/libcurl.so.4 ]] || skip "no libcurl 8: scripts/setup conda-tools installs it"
}

# with_libcurl openssl|gnutls|new COMMAND...: chooses the libcurl of the programs that run under on_libcurl.
with_libcurl() {
    local folder=$BATS_FILE_TMPDIR/libcurl-$1
    if [[ $1 == new ]]; then
        folder=$NEW_LIBCURL
    elif [[ $1 == gnutls && ! -d $folder ]]; then
        mkdir "$folder"
        ln -s "$(cc -print-file-name=libcurl-gnutls.so.4)" "$folder/libcurl.so.4"
    fi
    libcurl_folder=$folder "${@:2}"
}

on_libcurl() {
    LD_LIBRARY_PATH=$LD_LIBRARY_PATH${libcurl_folder:+:$libcurl_folder} "$@"
}

# lines LINE...: with brace expansion, a table of transfers.
lines() {
    printf '%s\n' "$@"
}

# Takes a script from standard input, and stores the objects that it downloads.
take_script() {
    cat >"$BATS_TEST_TMPDIR/script"
    lab_faults
    "$PROGRAMS/observe" --prepare "$BATS_TEST_TMPDIR/script"
}

# What `transcribe` runs. A test may define its own.
observer() {
    timeout 100 "$PROGRAMS/observe" "$@"
}

# transcribe plain|shunted [FAULT]...: runs the script on fresh counters, into the file of that name.
transcribe() {
    local transcript=$BATS_TEST_TMPDIR/$1 prefix=() status=0
    [[ $1 == plain ]] || prefix=(shunted)
    lab_faults "${@:2}"
    lab_reset
    rm -f "$BATS_TEST_TMPDIR/report"
    on_libcurl "${prefix[@]}" observer "$BATS_TEST_TMPDIR/script" \
        >"$transcript" 2>"$transcript.log" || status=$?
    ((status != 0)) || [[ $(tail -n 1 "$transcript") != 'done' ]] || grep -q BROKEN "$transcript" || return 0
    echo "the $1 run ended with status $status"
    awk '/^== / { title = $0 } /^BROKEN/ { print title; print }' "$transcript" | head -n 40
    tail -n 60 "$transcript.log"
    return 1
}

# rdma_share PERCENT|none|any: judged by the gateway, against the payloads of the transfers that succeeded.
rdma_share() {
    local stats received sent
    stats=$(lab_control GET stats)
    read -r received sent < <(awk '$1 == "received:" { down += $2 } $1 == "sent:" { up += $2 }
                                   END { printf "%.0f %.0f\n", down, up }' "$BATS_TEST_TMPDIR/shunted")
    jq -e --arg share "$1" --argjson down "$received" --argjson up "$sent" '
        .redirected_tokens == 0 and if $share == "any" then true
        elif $share == "none" then .token_requests == 0
        else .rdma_get_bytes + .rdma_put_bytes > 0 and
             100 * .rdma_get_bytes >= $down * ($share | tonumber) and 100 * .rdma_put_bytes >= $up * ($share | tonumber)
        end' <<<"$stats" >/dev/null && return
    echo "expected a share of $1 by RDMA, of $received bytes down and $sent up: $stats"
    [[ ! ${S3SHUNT_REPORT:-} ]] || reasons
    return 1
}

# Counts the reasons in the last run's report.
reasons() {
    jq -r '"\(.op) \(.reason) \(.detail // "")"' "$BATS_TEST_TMPDIR/report" | sort | uniq -c
}

reason_given() {
    jq -se --arg reason "$1" 'any(.reason == $reason)' "$BATS_TEST_TMPDIR/report" >/dev/null || { reasons && false; }
}

# like_plain SHARE [FAULT]...: runs the script under the preload, and compares it with the last plain run.
like_plain() {
    transcribe shunted "${@:2}" || return
    if ! diff -U0 -F '^== ' "$BATS_TEST_TMPDIR"/{plain,shunted} >"$BATS_TEST_TMPDIR/difference"; then
        head -n 60 "$BATS_TEST_TMPDIR/difference"
        return 1
    fi
    [[ ! -s $SOFTNIC_DIR/violations ]] || { cat "$SOFTNIC_DIR/violations" && return 1; }
    rdma_share "$1"
}

compare() {
    transcribe plain "${@:2}" && like_plain "$@"
}

# alike SHARE [FAULT]... <SCRIPT: compares on each libcurl in $LIBCURLS. The default is Debian's, and 8.x if it is there.
alike() {
    local libcurl usual=openssl
    [[ ! -e $NEW_LIBCURL/libcurl.so.4 ]] || usual+=' new'
    take_script
    for libcurl in ${LIBCURLS:-$usual}; do
        with_libcurl "$libcurl" compare "$@" || { echo "on libcurl: $libcurl" && return 1; }
    done
}

# saw PATTERN [COUNT]: that many lines of the last preloaded transcript match, or at least one.
saw() {
    local count
    count=$(grep -Ec -- "$1" "$BATS_TEST_TMPDIR/shunted") || true
    ((count == ${2:-count} && (count > 0 || $# > 1))) || { echo "$count lines match $1" && return 1; }
}

# Every transfer ended with CURLE_OK and a status of success.
all_succeeded() {
    saw '^received: ' "$(grep -c '^== ' "$BATS_TEST_TMPDIR/shunted")"
}
