rdma_core = [dependency('libibverbs'), dependency('librdmacm')]
rdma_headers = rdma_core[0].partial_dependency(compile_args: true, includes: true)

softnic_wire = static_library('softnic_wire', 'wire/knob.c', 'wire/wire.c', 'wire/world.c', include_directories: root,
                              dependencies: rdma_headers, pic: true)

softnic_sources = {
  'ibverbs': ['verbs/call.c', 'verbs/device.c', 'verbs/memory.c', 'verbs/port.c', 'verbs/qp.c', 'verbs/queues.c'],
  'mlx5': ['mlx5.c'],
  'rdmacm': ['cm/address.c', 'cm/connect.c', 'cm/events.c', 'cm/id.c'],
}
# The first library holds the state, and the other two link to it.
softnic_libraries = []
foreach name : ['ibverbs', 'mlx5', 'rdmacm']
  exports = 'lib' + name + '.map'
  softnic_libraries += shared_library(
    name, softnic_sources[name], soversion: '1', include_directories: root, dependencies: rdma_headers,
    link_whole: name == 'ibverbs' ? softnic_wire : [], link_with: name == 'ibverbs' ? [] : softnic_libraries[0],
    link_args: ['-Wl,-z,nodelete', '-Wl,--version-script=' + meson.current_source_dir() / exports],
    link_depends: exports)
endforeach

softnic_stat = executable('softnic-stat', 'stat.c', include_directories: root, link_with: softnic_wire,
                          dependencies: dependency('jansson'))

# A server links the real rdma-core; LD_LIBRARY_PATH swaps in the stand-ins.
softnic_initiator = declare_dependency(
  link_with: static_library('initiator', 'dc_move.c', 'rc_move.c', include_directories: root, link_with: softnic_wire,
                            dependencies: rdma_core),
  include_directories: root, dependencies: rdma_core)

softnic_folder = meson.current_build_dir()
subdir('checks')
