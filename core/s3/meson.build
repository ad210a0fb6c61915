core_sources += files('headers.c')
core_sources += files('chunked.c', 'xml.c')
core_sources += files('bucket.c', 'dialect.c', 'response.c', 'target.c', 'url.c')
