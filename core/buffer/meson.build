core_sources += files(
  'buffer.c',
  'host.c',
  'memory.c',
  'registration.c',
)
