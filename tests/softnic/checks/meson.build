# These link the real rdma-core and run on the stand-ins, so they check the ABI too.
foreach name : ['knobs', 'rc', 'rules']
  check = executable(name + '_test', name + '_test.c', name == 'rc' ? [] : 'dc_client.c',
                     dependencies: [softnic_initiator, dependency('libmlx5'), dependency('cmocka'), dependency('threads')])
  test('softnic_' + name, find_program('on-softnic'), args: [softnic_folder, check],
       depends: softnic_libraries + softnic_stat, timeout: 120)
endforeach
