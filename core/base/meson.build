core_sources += files('process.c', 'reason.c', 'text.c')
core_sources += files('log.c', 'report.c', 'setting_places.c', 'setting_table.c', 'setting_values.c', 'settings.c',
                      'words.c')
core_deps += dependency('jansson', static: true)
core_sources += files('intern.c')
