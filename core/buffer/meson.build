core_sources += files(
  'buffer.c',
  'device.c',
  'gpu.c',
  'gpu_crc.c',
  'gpudirect.c',
  'host.c',
  'lane.c',
  'memory.c',
  'registration.c',
  'staging.c',
)
