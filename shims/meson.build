core_sources += files('library.c')
core_sources += files('cuda.c')
