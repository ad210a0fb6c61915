core_sources += files('library.c')
core_sources += files('cuda.c')
core_sources += files('verbs.c')
foreach name : ['libibverbs', 'libmlx5', 'librdmacm']
  core_deps += dependency(name).partial_dependency(compile_args: true, includes: true)
endforeach

# expat is linked in, hidden: a container may lack it, and loading the system's would displace a program's newer one.
# Distributions build the archive for executables and for their own glibc, so two of its imports are renamed to
# definitions in core/s3/xml.c: a shared library cannot refer to stderr as it does, and arc4random_buf needs glibc 2.36.
expat = dependency('expat')
expat_archive = custom_target(input: expat.get_variable('libdir') / 'libexpat.a', output: 'libexpat-private.a',
                              command: [find_program('objcopy'), '--redefine-sym', 'stderr=expat_stderr',
                                        '--redefine-sym', 'arc4random_buf=expat_random', '@INPUT@', '@OUTPUT@'])
core_deps += declare_dependency(dependencies: expat.partial_dependency(compile_args: true), link_with: expat_archive,
                                link_args: '-Wl,--exclude-libs,libexpat-private.a')

core_sources += files('libcrypto.c')
core_deps += dependency('libcrypto').partial_dependency(compile_args: true, includes: true)
libcurl_shim = files('libcurl.c')
