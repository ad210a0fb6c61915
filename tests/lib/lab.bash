# What every bats suite loads: a lab and a MinIO in the background, and a signed curl.
# shellcheck shell=bash

LAB_ROOT=$(readlink -f "${BASH_SOURCE[0]%/*}/../..")
export LAB_BUILD=${LAB_BUILD:-$LAB_ROOT/build}
export AWS_EC2_METADATA_DISABLED=true CPL_AWS_AUTODETECT_EC2=NO PROJ_NETWORK=OFF MINIO_UPDATE=off

_lab_variables=(AWS_{ENDPOINT_URL,ACCESS_KEY_ID,SECRET_ACCESS_KEY,REGION,CA_BUNDLE} CURL_CA_BUNDLE SSL_CERT_FILE
    S3SHUNT_ENDPOINTS SOFTNIC_DIR LD_LIBRARY_PATH PATH LAB_{BUILD,PRELOAD,GATEWAY_PID} no_proxy NO_PROXY)

# Prints the commands that give these variables the values that they have now.
_lab_snapshot() {
    local name
    for name; do
        if [[ -v $name ]]; then printf 'export %s=%q\n' "$name" "${!name}"; else echo "unset $name"; fi
    done
}

_lab_scratch() {
    mktemp -d "${BATS_RUN_TMPDIR:-${TMPDIR:-/tmp}}/$1.XXXXXX"
}

# lab_start [OPTION]...: takes the options of scripts/lab, and exports the environment that it gives to a command.
# In a test, it stands beside a lab from setup_file and shares its softnic. It replaces one that the same test started.
lab_start() {
    local folder settings
    lab_stop
    folder=$(_lab_scratch lab)
    mkfifo "$folder/environment"
    _lab_before=$(_lab_snapshot "${_lab_variables[@]}")
    # The lab also ends with this process, so that a test that fails before lab_stop leaves nothing running.
    local hold="printf '\\0'; exec tail --pid=$$ -f /dev/null >/dev/null"
    env -u S3SHUNT_ENDPOINTS "$LAB_ROOT/scripts/lab" "$@" -- \
        bash -c "$(declare -f _lab_snapshot); _lab_snapshot ${_lab_variables[*]}; $hold" \
        </dev/null >"$folder/environment" 2>"$folder/log" 3>&- 4>&- &
    _lab_pid=$! _lab_log=$folder/log
    IFS= read -r -d '' settings <"$folder/environment" || { cat "$_lab_log" >&2 && return 1; }
    eval "$settings"
    # A sanitizer's runtime has to be loaded before the library that was built with it.
    LAB_SANITIZER=$(ldd "$LAB_PRELOAD" 2>/dev/null | awk '/lib[at]san/ { print $3 }') || true
    export LAB_SANITIZER
}

# Stops the lab that this test (or this setup_file) started, if any, and puts the environment back.
lab_stop() {
    [[ ${_lab_pid:-} ]] || return 0
    kill "$_lab_pid" 2>/dev/null || true
    wait "$_lab_pid" 2>/dev/null || true
    cat "$_lab_log" >&2
    _lab_pid=
    eval "$_lab_before"
}

# Exports MINIO_URL, and the keys that MinIO and any later lab take. Buckets also answer as BUCKET.localhost.
minio_start() {
    local minio=$HOME/.cache/s3shunt/conda-tools/bin/minio
    [[ -x $minio ]] || skip "no MinIO: scripts/setup conda-tools installs it, given micromamba or conda"
    minio_stop
    export AWS_ACCESS_KEY_ID=${AWS_ACCESS_KEY_ID:-lab-access-key} AWS_REGION=${AWS_REGION:-us-east-1}
    export AWS_SECRET_ACCESS_KEY=${AWS_SECRET_ACCESS_KEY:-lab-secret-key}
    _minio_folder=$(_lab_scratch minio)
    for _ in 1 2 3 4 5; do # a port below the ephemeral range, which may yet be taken
        export MINIO_URL=http://127.0.0.1:$((20000 + SRANDOM % 12000))
        MINIO_ROOT_USER=$AWS_ACCESS_KEY_ID MINIO_ROOT_PASSWORD=$AWS_SECRET_ACCESS_KEY MINIO_BROWSER=off \
            MINIO_DOMAIN=localhost setpriv --pdeathsig KILL "$minio" server --address "${MINIO_URL#http://}" \
            --certs-dir "$_minio_folder/certs" "$_minio_folder/data" </dev/null &>"$_minio_folder/log" 3>&- 4>&- &
        _minio_pid=$!
        ! _minio_wait || return 0
        kill -0 "$_minio_pid" 2>/dev/null && break
    done
    cat "$_minio_folder/log" >&2
    return 1
}

# It names its address only once it holds the port, so no other server is ever asked.
_minio_wait() {
    local deadline=$((SECONDS + 60))
    while ((SECONDS < deadline)) && kill -0 "$_minio_pid" 2>/dev/null; do
        if grep -q "API: .*$MINIO_URL" "$_minio_folder/log"; then
            ! curl -q -fs --noproxy '*' -o /dev/null "$MINIO_URL/minio/health/cluster" || return 0
        fi
        sleep 0.1
    done
    return 1
}

minio_stop() {
    [[ ${_minio_pid:-} ]] || return 0
    {
        kill -KILL "$_minio_pid" || true
        wait "$_minio_pid" || true
    } 2>/dev/null
    rm -rf "$_minio_folder"
    _minio_pid=
}

# lab_control METHOD PATH [CURL ARGUMENT]...
lab_control() {
    curl -q -sS --fail-with-body --noproxy '*' -X "$1" "${@:3}" "$AWS_ENDPOINT_URL/_lab/$2"
}

# lab_faults [FAULT]...: replaces the faults in force.
lab_faults() {
    lab_control PUT faults --data-raw "$*" >&2
}

lab_reset() {
    lab_control POST reset
}

lab_stat() {
    lab_control GET stats | jq -e --arg name "$1" '.[$name]'
}

softnic_stat() {
    "$LAB_BUILD/tests/softnic/softnic-stat" "$@"
}

# lab_requests [JQ ARGUMENT]...: the log, one JSON line for each request.
lab_requests() {
    lab_control GET requests | jq -c "${@:-.}"
}

# Signed curl. Without -f, as curl is, so that a test can look at an error reply.
s3curl() {
    local headers=()
    [[ ${*,,} == *x-amz-content-sha256* ]] || headers+=(-H x-amz-content-sha256:UNSIGNED-PAYLOAD)
    [[ ! ${AWS_SESSION_TOKEN:-} ]] || headers+=(-H "x-amz-security-token:$AWS_SESSION_TOKEN")
    curl -q -sS --aws-sigv4 "aws:amz:$AWS_REGION:s3" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "${headers[@]}" "$@"
}

# shunted COMMAND...: a program, or a function such as s3curl, under the preload.
shunted() {
    LD_PRELOAD=${LAB_SANITIZER:+$LAB_SANITIZER:}$LAB_PRELOAD "$@"
}
