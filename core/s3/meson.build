core_sources += files('headers.c')
