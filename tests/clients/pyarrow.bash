# pyarrow's S3FileSystem, with the object as a plain file.
format='file'

prepare() {
    need "$conda_clients/lib/libarrow.so"
}

upload() {
    launch "$conda_clients/bin/python" "$here/arrow_client.py" "$format" upload "$1" "$2"
}

download() {
    launch "$conda_clients/bin/python" "$here/arrow_client.py" "$format" download "$2" "$1"
}
