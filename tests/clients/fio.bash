# conda-forge's fio with four jobs on its http engine, where each 2 MiB block is an object.
# fio makes its own data and verifies each block's checksum and offset as it reads. So the file holds only the size,
# which is kept as an object beside the blocks.
readonly JOBS=4

prepare() {
    need "$conda_clients/bin/fio"
}

sample() {
    echo "$1" >"$2"
}

# run_fio MIB KEY OPTION...
run_fio() {
    local https=off
    [[ $scheme != https ]] || https=on
    launch "$conda_clients/bin/fio" --name=s3 --ioengine=http --http_mode=s3 --https=$https --http_host="$authority" \
        --http_s3_keyid="$AWS_ACCESS_KEY_ID" --http_s3_key="$AWS_SECRET_ACCESS_KEY" --http_s3_region="$AWS_REGION" \
        --filename="/$2" --direct=1 --bs=2M --numjobs=$JOBS --io_size="$(($1 / JOBS))M" --size="$(($1 / JOBS))M" \
        --offset_increment="$(($1 / JOBS))M" --verify=crc32c --verify_state_save=0 --output="$scratch/log" "${@:3}"
}

upload() {
    run_fio "$(<"$1")" "$2" --rw=write --do_verify=0
    "$here/client" curl upload "$1" "$2.size"
}

download() {
    "$here/client" curl download "$1.size" "$2"
    run_fio "$(<"$2")" "$1" --rw=read
}
