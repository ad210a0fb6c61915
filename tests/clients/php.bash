# Debian's PHP, which loads its curl extension with RTLD_DEEPBIND.
prepare() {
    php -r 'exit(extension_loaded("curl") ? 0 : 1);' 2>/dev/null || unavailable "php-curl is not installed"
}

upload() {
    launch php "$here/php_client.php" PUT "$1" "$endpoint/$2"
}

download() {
    launch php "$here/php_client.php" GET "$2" "$endpoint/$1"
}
