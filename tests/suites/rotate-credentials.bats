#!/usr/bin/env bats
# The manual's script for keys that expire.

setup() {
    keys="$BATS_TEST_TMPDIR/the keys"
}

rotate() {
    "$BATS_TEST_DIRNAME/../../docs/examples/rotate-credentials" "$keys" "$@"
}

generation() {
    rotate echo "{\"Version\": 1, \"AccessKeyId\": \"K$1\", \"SecretAccessKey\": \"s/$1\", \"SessionToken\": \"t$1==\"}"
}

@test "the file holds the newest key and the one before it, for its owner alone" {
    for number in 1 2 3 3; do
        generation "$number"
    done
    printf '[%s]\naws_access_key_id = K%s\naws_secret_access_key = s/%s\naws_session_token = t%s==\n' \
        default 3 3 3 previous 2 2 2 | diff - "$keys"
    [ "$(stat -c %a "$keys")" = 600 ]
}

@test "a failed or malformed fetch leaves the file as it was" {
    generation 1
    before=$(<"$keys")
    run rotate false
    [ "$status" -ne 0 ]
    for answer in '' 'not JSON' '{"AccessKeyId": "K"}' '{"AccessKeyId": "K", "SecretAccessKey": "s\n[other]"}'; do
        run rotate echo "$answer"
        [ "$status" -ne 0 ]
    done
    [ "$(<"$keys")" = "$before" ]
}
