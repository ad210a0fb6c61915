core_sources += files('headers.c')
core_sources += files('chunked.c', 'xml.c')
