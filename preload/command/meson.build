libdir = get_option('prefix') / get_option('libdir')
bindir = get_option('prefix') / get_option('bindir')
# The command looks for the library relative to itself, so that a prefix can be moved.
libdir_from_bindir = run_command('realpath', '-ms', '--relative-to', bindir, libdir, check: true).stdout().strip()

command_sources = files(
  'binary.c',
  'doctor.c',
  'doctor_configuration.c',
  'doctor_host.c',
  'doctor_program.c',
  'doctor_server.c',
  'findings.c',
  'launch.c',
  'libcurl.c',
  'main.c',
  'manual.c',
  'options.c',
  'output.c',
  'program.c',
  'report.c',
  'request.c',
  'run.c',
  'subject.c',
  'supervise.c',
  'tally.c',
  'trial.c',
)
shunt_command = executable('s3shunt', command_sources, install: true, link_args: '-Wl,--gc-sections',
                           c_args: product_args + ['-DCURL_DISABLE_TYPECHECK', '-DLIBDIR="@0@"'.format(libdir),
                                                   '-DLIBDIR_FROM_BINDIR="@0@"'.format(libdir_from_bindir)],
                           dependencies: [core, dependency('libelf'),
                                          dependency('libcurl').partial_dependency(compile_args: true)])
