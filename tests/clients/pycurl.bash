# Debian's pycurl, on libcurl-gnutls.
prepare() {
    /usr/bin/python3 -I -c 'import pycurl' 2>/dev/null || unavailable "python3-pycurl is not installed"
}

upload() {
    launch /usr/bin/python3 -I "$here/pycurl_client.py" PUT "$1" "$endpoint/$2"
}

download() {
    launch /usr/bin/python3 -I "$here/pycurl_client.py" GET "$2" "$endpoint/$1"
}
