core_sources += files(
  'buffer.c',
  'device.c',
  'gpu.c',
  'gpudirect.c',
  'host.c',
  'lane.c',
  'memory.c',
  'registration.c',
  'staging.c',
)
