core_sources += files('authorization.c', 'canonical.c', 'credentials.c', 'credentials_file.c', 'signer.c', 'signing_key.c')

inih = dependency('inih', static: true)
assert(cc.has_header_symbol('ini.h', 'ini_max_line', dependencies: inih),
       'session tokens need an inih whose line length is set at run time, as Debian and Ubuntu build it')
core_deps += declare_dependency(dependencies: inih, link_args: '-Wl,--exclude-libs,libinih.a')
