fabric_test_deps = [core, softnic_initiator, dependency('cmocka')]
fabric_world = static_library('fabric_world', 'world.c', 'counters.c', dependencies: fabric_test_deps)

# The last needs the guest, so tests/suites/fabric.bats runs it.
foreach name : ['failures', 'keys', 'listener', 'pool', 'rails', 'soft_roce']
  program = executable(name + '_test', name + '_test.c', c_args: '-Wno-unused-parameter', link_with: fabric_world,
                       dependencies: fabric_test_deps)
  if name != 'soft_roce'
    test('fabric_' + name, program, env: {'LD_LIBRARY_PATH': softnic_folder}, depends: softnic_libraries, timeout: 120)
  endif
endforeach
