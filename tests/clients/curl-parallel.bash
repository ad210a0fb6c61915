# Debian's curl on the multi interface, with the file as two objects that move at once.
source "$here/curl.bash"

upload() {
    split -n 2 -d -a 1 "$1" "$scratch/"
    signed_curl --no-progress-meter --parallel -T "$scratch/[0-1]" "$endpoint/$2/"
}

download() {
    signed_curl --no-progress-meter --parallel -o "$scratch/#1" "$endpoint/$1/[0-1]"
    cat "$scratch"/[01] >"$2"
}
