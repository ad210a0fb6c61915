shunt_sources = files(
  'begin.c',
  'easy_hooks.c',
  'event_hooks.c',
  'glance.c',
  'handle.c',
  'info_hooks.c',
  'intake.c',
  'job.c',
  'loop.c',
  'multi.c',
  'multi_hooks.c',
  'options.c',
  'program.c',
  'registry.c',
  'relay.c',
  'scout.c',
  'trace.c',
  'wire.c',
)

# It stays loaded to the end, since a handle may be cleaned up from the last destructor.
exports = files('exports.map')
shunt_library = shared_library('s3shunt', shunt_sources, libcurl_shim, install: true, c_args: product_args + ['-fno-plt'],
                               dependencies: [core, dependency('libcurl').partial_dependency(compile_args: true)],
                               gnu_symbol_visibility: 'hidden', link_depends: exports,
                               link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
                                           '-Wl,-z,nodelete', '-Wl,--gc-sections'])

subdir('command')
