install_headers('../preload/s3shunt.h')
install_data('entrypoint', 'drop', rename: ['s3shunt-entrypoint', 's3shunt-drop'], install_dir: get_option('bindir'),
             install_mode: 'rwxr-xr-x')
install_data('completion.bash', rename: 's3shunt', install_dir: get_option('datadir') / 'bash-completion/completions')

# Nothing links against the library, so there is no Libs line of our own.
import('pkgconfig').generate(name: 's3shunt', description: 'S3 over RDMA for libcurl programs', requires: 'libcurl',
                             variables: 'preload=${prefix}' / get_option('libdir') / 'libs3shunt.so')
