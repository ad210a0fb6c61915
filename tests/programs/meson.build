# The code is compiled once. It is linked into a library that leaves the choice of libcurl to run time, and into one
# module for each of Debian's flavours.
libcurl = dependency('libcurl')
libcurl_headers = libcurl.partial_dependency(compile_args: true, includes: true)
kit_dependencies = [dependency('libcrypto'), dependency('threads'), cc.find_library('dl')]
kit_code = static_library('kit',
  'callbacks.c', 'digest.c', 'drive.c', 'drive_socket.c', 'job.c', 'observe.c', 'options.c', 'process.c', 'record.c',
  'request.c', 'script.c', 'seeded.c', 'sign.c', 'spec.c', 'store.c',
  c_args: '-DCURL_DISABLE_DEPRECATION', include_directories: root, dependencies: [kit_dependencies, libcurl_headers],
  pic: true)
kit_library = shared_library('observe', link_whole: kit_code, dependencies: kit_dependencies,
                             override_options: ['b_lundef=false'])
kit = declare_dependency(link_with: kit_library, include_directories: root, dependencies: libcurl_headers,
                         link_args: ['-Wl,--push-state,--no-as-needed,-lcurl,--pop-state'])

executable('observe', 'main.c', dependencies: kit)
executable('storm', 'storm.c', dependencies: kit)
shared_module('starve', 'starve.c', include_directories: root, name_prefix: '', override_options: ['b_sanitize=none'])
executable('host', 'host.c', include_directories: root, dependencies: cc.find_library('dl'))
shared_module('bookends', 'bookends.c', dependencies: kit, name_prefix: '')
shared_module('deep', 'deep.c', dependencies: libcurl, name_prefix: '')
foreach flavour, library : {'openssl': 'libcurl.so.4', 'gnutls': 'libcurl-gnutls.so.4'}
  shared_module('observe-' + flavour, link_whole: kit_code, dependencies: kit_dependencies, name_prefix: '',
                link_args: '-l:' + library)
endforeach
