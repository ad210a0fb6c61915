core_sources += files('process.c', 'reason.c', 'text.c')
core_sources += files('log.c', 'report.c', 'setting_table.c', 'setting_values.c', 'settings.c')
core_deps += dependency('jansson', static: true)
