# aws-sdk-cpp's PutObject and GetObject.
program=$build/tests/clients/sdk_client
api=object

prepare() {
    need "$conda_clients/include/aws/s3"
    need g++
    [[ ! $program -nt $here/sdk_client.cpp ]] || return 0
    mkdir -p "${program%/*}"
    g++ -std=c++17 -Wall -Wextra -Werror -isystem "$conda_clients/include" "$here/sdk_client.cpp" -o "$program.$$" \
        -L "$conda_clients/lib" -Wl,-rpath,"$conda_clients/lib" \
        -laws-cpp-sdk-transfer -laws-cpp-sdk-s3 -laws-cpp-sdk-core -laws-crt-cpp
    mv "$program.$$" "$program"
}

upload() {
    launch "$program" "$api" upload "$1" "${2%%/*}" "${2#*/}"
}

download() {
    launch "$program" "$api" download "$2" "${1%%/*}" "${1#*/}"
}
