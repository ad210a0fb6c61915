cmocka = dependency('cmocka')

# One program per name, built from NAME_test.c.
unit_tests = [
  'cgroup',
  'report',
  'settings',
]

foreach name : unit_tests
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core, cmocka]))
endforeach
