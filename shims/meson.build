core_sources += files('library.c')
core_sources += files('cuda.c')
core_sources += files('verbs.c')
foreach name : ['libibverbs', 'libmlx5', 'librdmacm']
  core_deps += dependency(name).partial_dependency(compile_args: true, includes: true)
endforeach
