core_sources += files('process.c', 'reason.c', 'text.c')
