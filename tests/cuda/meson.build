cuda_stand_in = shared_library(
  'cuda', files('stand_in/call.c', 'stand_in/context.c', 'stand_in/kernel.c', 'stand_in/memory.c', 'stand_in/stream.c'),
  soversion: '1', include_directories: root, dependencies: dependency('threads'),
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'stand_in/libcuda.map',
  link_depends: 'stand_in/libcuda.map')

# For programs that use GPU memory. They find libcuda.so.1 at run time, so one build serves the stand-in and the driver.
memories = declare_dependency(
  link_with: static_library('memories', 'memories.c', '../../shims/library.c', include_directories: root),
  include_directories: root)

foreach name : ['memory', 'registration']
  test('buffer_' + name,
       executable(name + '_test', name + '_test.c', 'fake_region.c', c_args: '-Wno-unused-parameter',
                  dependencies: [core, memories, dependency('cmocka')]),
       env: {'LD_LIBRARY_PATH': meson.current_build_dir()}, depends: cuda_stand_in)
endforeach

foreach name : ['own_buffer', 'staging_bench']
  executable(name, name + '.c', 'request.c', c_args: '-Wno-unused-parameter',
             dependencies: [memories, dependency('libcurl'), dependency('threads')])
endforeach
