#!/usr/bin/env bats
# Each allocation fails in turn, on the paths that the endurance suite leaves out.

load ../lib/lab
load ../lib/observe
load ../lib/endurance

setup() {
    lab_start
    use_small_windows
}

teardown() {
    lab_stop
}

@test "while a download of unknown size is taken over, and then led by HEAD" {
    lines 'size=600k driver=poll debug=1' 'handle=duplicate' | fail_each_allocation
}

@test "while a framed upload is declined and replayed, and a download falls back in mid-transfer" {
    lines 'op=put size=300k sign=program payload=chunked checksum=crc32 size_by=none driver=select progress=xferinfo' \
        'size=2m range=0-1999999' | fail_each_allocation decline,op=put decline,op=get,chance=30
}

@test "while copied fields with a real hash go to a pinned name" {
    export S3SHUNT_ENDPOINTS=s3.test:${AWS_ENDPOINT_URL##*:}
    lines "op=part size=300k body=copied-fields payload=hash url_by=curlu name=$S3SHUNT_ENDPOINTS" | fail_each_allocation
}

@test "while an upload goes in parts" {
    export S3SHUNT_SPLIT_ABOVE=5m
    lines 'op=put size=9m' | fail_each_allocation
}
