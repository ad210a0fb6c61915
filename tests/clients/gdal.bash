# Debian's GDAL, which holds two libcurls, translating a tiled GeoTIFF to and from /vsis3/.
export AWS_S3_ENDPOINT=${authority:-} AWS_VIRTUAL_HOSTING=FALSE
[[ ${scheme:-} == https ]] || export AWS_HTTPS=NO
translate=(/usr/bin/gdal_translate -q -of GTiff -co TILED=YES)

prepare() {
    need "${translate[0]}"
}

sample() {
    { printf 'P5\n4096 %d\n255\n' $(($1 * 256)) && head -c "$1M" /dev/urandom; } >"$scratch/noise.pgm"
    "${translate[@]}" "$scratch/noise.pgm" "$2"
}

upload() {
    CPL_TMPDIR=$scratch CPL_VSIL_USE_TEMP_FILE_FOR_RANDOM_WRITE=YES launch "${translate[@]}" "$1" "/vsis3/$2"
}

download() {
    launch "${translate[@]}" "/vsis3/$1" "$2"
}
