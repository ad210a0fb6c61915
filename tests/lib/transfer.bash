# For suites that move files with stock curl and then ask the gateway which way the bytes went.
# shellcheck shell=bash
# shellcheck source=tests/lib/lab.bash
source "${BASH_SOURCE[0]%/*}/lab.bash"

export MIB=$((1 << 20))

# sample SIZE: prints the path of a file of that many bytes (as for head -c), the same for a whole suite.
sample() {
    local file=$BATS_FILE_TMPDIR/sample-$1
    [[ -f $file ]] || stream "$1" >"$file"
    echo "$file"
}

# stream SIZE: that many bytes that never repeat, the same on each call.
stream() {
    head -c "$1" /dev/zero | openssl enc -aes-128-ctr -K "$(printf %032d 1)" -iv "$(printf %032d 0)"
}

url() {
    echo "$AWS_ENDPOINT_URL/lab/$1"
}

# Clears the faults, the counters and the report. Without a report, small and unsized transfers take a shorter path.
start_afresh() {
    export S3SHUNT_REPORT=$BATS_TEST_TMPDIR/report OUT=$BATS_TEST_TMPDIR/out
    rm -f "$S3SHUNT_REPORT"
    [[ ! ${WITHOUT_REPORT:-} ]] || unset S3SHUNT_REPORT
    lab_faults "$@"
    lab_reset
}

# put FILE KEY [CURL ARGUMENT]..., and get KEY [CURL ARGUMENT]... into $OUT, both under the preload.
put() {
    shunted s3curl -f -T "$1" "${@:3}" "$(url "$2")"
}

get() {
    shunted s3curl -f -o "$OUT" "${@:2}" "$(url "$1")"
}

# store FILE KEY: puts it there without the preload, and without counting it.
store() {
    s3curl -f -T "$1" "${@:3}" "$(url "$2")"
    lab_reset
}

# holds KEY FILE: what the server has, read without the preload.
holds() {
    s3curl -f "${@:3}" "$(url "$1")" | cmp - "$2"
}

# stat_is NAME OPERATOR NUMBER
stat_is() {
    local value
    value=$(lab_stat "$1")
    test "$value" "$2" "$3" || { echo "$1 is $value, which is not $2 $3" >&2 && return 1; }
}

# The reason of the report's last line.
reason_is() {
    local reason
    reason=$(tail -n 1 "$S3SHUNT_REPORT" | jq -r .reason)
    [[ $reason == "$1" ]] || { echo "the reason is $reason, not $1" >&2 && return 1; }
}

# went_up_by_rdma FILE, came_down_by_rdma FILE: by the gateway's count. A download may begin over HTTP.
went_up_by_rdma() {
    stat_is rdma_put_bytes -ge "$(stat -c %s "$1")" && stat_is http_put_bytes -eq 0
}

came_down_by_rdma() {
    stat_is rdma_get_bytes -ge "$(stat -c %s "$1")" && stat_is http_get_bytes -le $((8 * MIB))
}

late_write_was_refused() {
    local deadline=$((SECONDS + 60))
    until (($(lab_stat late_writes_refused) + $(lab_stat late_writes_landed) > 0 || SECONDS > deadline)); do sleep 0.1; done
    stat_is late_writes_refused -eq 1 && stat_is late_writes_landed -eq 0
}

nothing_was_harmed() {
    stat_is empty_puts -eq 0 && stat_is open_uploads -eq 0
}

# seen COMMAND...: all that curl shows of a transfer, less what differs between any two.
seen() {
    "$@" -D - -o "$OUT" -w 'code=%{http_code} up=%{size_upload} down=%{size_download} exit=%{exitcode}\n' |
        grep -viE '^(date|last-modified|x-amz-(request-id|id-2|version-id)|x-ratelimit-[a-z]*):' || true
    [[ ! -f $OUT ]] || sed -E 's/<(RequestId|HostId)>[^<]*//g' "$OUT" | md5sum
    rm -f "$OUT"
}

# same_as_plain CURL ARGUMENT...
same_as_plain() {
    local plain preloaded
    plain=$(seen s3curl "$@")
    preloaded=$(seen shunted s3curl "$@")
    diff <(echo "$plain") <(echo "$preloaded")
}
