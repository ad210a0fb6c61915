# Run by tests/suites/soft-roce.bats inside the guest, where processes are slow to start and bats would add many.
# shellcheck shell=bash
set -euo pipefail
# shellcheck source=tests/lib/transfer.bash
source "${BASH_SOURCE[0]%/*}/transfer.bash"
BATS_FILE_TMPDIR=$(mktemp -d)
BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR
client=$LAB_ROOT/tests/clients/client
export S3SHUNT_DEVICES=rxe0,rxe1

echo 'curl, 96 MiB each way'
file=$(sample 96M)
start_afresh fast-etag
put "$file" large
went_up_by_rdma "$file"
get large
cmp "$OUT" "$file"
came_down_by_rdma "$file"

echo 'a client that signs for itself'
start_afresh fast-etag
"$client" pycurl upload "$(sample 12M)" lab/signed s3shunt run --
went_up_by_rdma "$(sample 12M)"
"$client" pycurl download lab/signed "$OUT" s3shunt run --
cmp "$OUT" "$(sample 12M)"
came_down_by_rdma "$(sample 12M)"

echo 'a write after its key was revoked'
start_afresh late-write=500,skip=1,times=1
get large -r 0-25165823
cmp -n $((24 * MIB)) "$OUT" "$file"
late_write_was_refused

echo 'a link taken down in mid-download'
start_afresh
shunted s3curl -f -r 0-100663295 "$(url large)" | { head -c 9M && rail down 0 >&2 </dev/null && cat; } | cmp - "$file"
[[ $(</sys/class/infiniband/rxe0/ports/1/state) != *ACTIVE ]]
came_down_by_rdma "$file"
stat_is http_get_bytes -eq 0
