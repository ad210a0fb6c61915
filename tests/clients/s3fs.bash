# Debian's s3fs-fuse. It daemonises, unless CLIENT_FOREGROUND is set so that a launcher can time it.
prepare() {
    need s3fs
    [[ -w /dev/fuse ]] || unavailable "s3fs needs /dev/fuse"
}

# mounted BUCKET COMMAND...
mounted() {
    local bucket=$1 status=0 tries
    shift
    mkdir "$scratch/mount"
    (umask 077 && echo "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" >"$scratch/passwd")
    # Removing the scratch folder must never reach into the bucket.
    trap 'fusermount -quz "$scratch/mount" || true; rm -rf --one-file-system "$scratch"' EXIT
    launch s3fs "$bucket" "$scratch/mount" ${CLIENT_FOREGROUND:+-f} \
        -o "url=$endpoint,use_path_request_style,endpoint=$AWS_REGION,passwd_file=$scratch/passwd" >"$scratch/log" &
    for ((tries = 0; tries < 400; tries++)); do
        ! mountpoint -q "$scratch/mount" || break
        sleep 0.05
    done
    mountpoint -q "$scratch/mount" && "$@" || status=$?
    fusermount -uz "$scratch/mount"
    wait $!
    return "$status"
}

upload() {
    mounted "${2%%/*}" dd if="$1" of="$scratch/mount/${2#*/}" bs=1M status=none
}

download() {
    mounted "${1%%/*}" dd if="$scratch/mount/${1#*/}" of="$2" bs=1M status=none
}
