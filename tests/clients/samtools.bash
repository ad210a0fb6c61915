# Debian's samtools, copying an uncompressed BAM file.
export HTS_S3_HOST=${authority:-} HTS_S3_ADDRESS_STYLE=path AWS_DEFAULT_REGION=${AWS_REGION:-}
view=(samtools view --no-PG -u)

prepare() {
    need samtools
}

# Unmapped reads, each with 4 KiB of noise in a tag.
sample() {
    head -c "$(($1 * 768))K" /dev/urandom | base64 -w 4096 | sed 's/^/read\t4\t*\t0\t0\t*\t*\t0\t0\tACGT\t*\tXX:Z:/' |
        "${view[@]}" -o "$2" -
}

upload() {
    launch "${view[@]}" -o "s3+$scheme://$2" "$1"
}

download() {
    launch "${view[@]}" -o "$2" "s3+$scheme://$1"
}
