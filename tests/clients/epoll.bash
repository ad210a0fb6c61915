# tests/programs/observe on curl_multi_socket_action and epoll, signing for itself.
# It makes its own data and checks each byte as it arrives, so the file holds only the size.
program=$build/tests/programs/observe

prepare() {
    need "$program"
}

sample() {
    echo "$1" >"$2"
}

# observe put|get MIB BUCKET/KEY
observe() {
    echo "op=$1 size=${2}m bucket=${3%%/*} key=${3#*/} driver=epoll sign=program before=kept inspect=0" >"$scratch/script"
    launch "$program" "$scratch/script" >"$scratch/log" &&
        grep -qx 'result: 0' "$scratch/log" && grep -q '^afterwards: .* RESPONSE_CODE=200 ' "$scratch/log" && return
    cat "$scratch/log" >&2
    return 1
}

upload() {
    observe put "$(<"$1")" "$2"
    "$here/client" curl upload "$1" "$2.size"
}

download() {
    "$here/client" curl download "$1.size" "$2"
    observe get "$(<"$2")" "$1"
    grep -q "^received: $(($(<"$2") << 20)) " "$scratch/log"
}
