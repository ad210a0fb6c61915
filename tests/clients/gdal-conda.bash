# conda-forge's GDAL, copying a file to and from /vsis3/.
export AWS_S3_ENDPOINT=${endpoint:-} AWS_VIRTUAL_HOSTING=FALSE

prepare() {
    need "$conda_clients/bin/gdal"
}

upload() {
    launch "$conda_clients/bin/gdal" vsi copy --quiet "$1" "/vsis3/$2"
}

download() {
    launch "$conda_clients/bin/gdal" vsi copy --quiet "/vsis3/$1" "$2"
}
