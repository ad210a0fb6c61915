cmocka = dependency('cmocka')

# One program per name, built from NAME_test.c.
unit_tests = [
  'checksum',
  'chunked',
  'credentials',
  'libcrypto',
  'xml',
  'plan',
  'wire',
  'cgroup',
  'report',
  'settings',
]

foreach name : unit_tests
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core, cmocka]))
endforeach

executable('crc_paths', 'crc_paths.c', c_args: '-Wno-psabi', dependencies: core)
signing_deps = [core, cmocka, dependency('libcrypto'), dependency('jansson')]
test('signer', executable('signer_test', 'signer_test.c', dependencies: signing_deps))

# AWS's test vectors are not part of the project. They are read from beside the checkout.
vectors = meson.project_source_root() / '..' / 'shared' / 'sigv4-vectors'
vectors_test = executable('sigv4_vectors_test', 'sigv4_vectors_test.c', dependencies: signing_deps)
test('sigv4_vectors', vectors_test, args: vectors)
