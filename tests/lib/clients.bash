# Round trips with the real clients of tests/clients/, through a gateway in front of MinIO.
# shellcheck shell=bash

client() {
    timeout 120 "$LAB_ROOT/tests/clients/client" "$@"
}

# use_client NAME: the client of the calls below. Skips the test if it is not installed.
use_client() {
    local cause status=0
    name=$1
    cause=$(client "$name" prepare) || status=$?
    ((status != 3)) || skip "$cause"
    return "$status"
}

# round_trip MIB KEY: up and down under s3shunt. Its report is shown if the test fails.
round_trip() {
    local report=$BATS_TEST_TMPDIR/report
    local launcher=(env "S3SHUNT_REPORT=$report" ${LAB_SANITIZER:+"LD_PRELOAD=$LAB_SANITIZER"} s3shunt run --)
    bytes=$(($1 << 20)) key=lab/$name-$2 original=$BATS_TEST_TMPDIR/original copy=$BATS_TEST_TMPDIR/copy
    echo "$name, $1 MiB, $2"
    rm -f "$original" "$copy" "$report"
    client "$name" sample "$1" "$original"
    client "$name" upload "$original" "$key" "${launcher[@]}"
    client "$name" download "$key" "$copy" "${launcher[@]}"
    s3shunt report "$report" || true
    cmp "$original" "$copy"
}

# Two mistakes could cancel out in a round trip, so MinIO is also asked directly, without s3shunt.
minio_holds_the_original() {
    rm "$copy"
    AWS_ENDPOINT_URL=$MINIO_URL client "$name" download "$key" "$copy"
    cmp "$original" "$copy"
}

# share_by_rdma put|get PERCENT: at least that much of what the gateway moved, and of the file.
share_by_rdma() {
    local rdma http
    rdma=$(lab_stat "rdma_$1_bytes") http=$(lab_stat "http_$1_bytes")
    echo "$1: $rdma bytes by RDMA, $http over HTTP"
    ((rdma * 100 >= (rdma + http) * $2 && rdma * 100 >= bytes * $2))
}

nothing_is_amiss() {
    [[ $(lab_stat empty_puts) == 0 && $(lab_stat open_uploads) == 0 && ! -e $SOFTNIC_DIR/violations ]]
}

# moves_by_rdma MIB
moves_by_rdma() {
    lab_faults
    lab_reset
    round_trip "$1" rdma
    share_by_rdma put 90
    share_by_rdma get 90
    nothing_is_amiss
    minio_holds_the_original
}

# survives_declines MIB
survives_declines() {
    lab_faults decline
    lab_reset
    round_trip "$1" declined
    (($(lab_stat declines) > 0 && $(lab_stat rdma_put_bytes) + $(lab_stat rdma_get_bytes) == 0))
    nothing_is_amiss
}

# survives_plain_minio MIB
survives_plain_minio() {
    AWS_ENDPOINT_URL=$MINIO_URL round_trip "$1" plain
    [[ $(s3curl -f "$MINIO_URL/lab?uploads=") == *ListMultipartUploadsResult* ]]
    [[ $(s3curl -f "$MINIO_URL/lab?uploads=") != *'<Upload>'* ]]
}

# The files are large, and bats keeps each test's folder until the whole run ends.
remove_files() {
    rm -f "$BATS_TEST_TMPDIR"/{original,copy}
}
