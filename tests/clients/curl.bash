# Debian's curl, signed by libcurl.
curl=/usr/bin/curl

prepare() {
    need "$curl"
}

signed_curl() {
    launch "$curl" -q -fsS --aws-sigv4 "aws:amz:$AWS_REGION:s3" -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
        -H x-amz-content-sha256:UNSIGNED-PAYLOAD "$@"
}

upload() {
    signed_curl -T "$1" "$endpoint/$2"
}

download() {
    signed_curl -o "$2" "$endpoint/$1"
}
