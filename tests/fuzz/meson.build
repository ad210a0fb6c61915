# Every NAME_fuzz.c in this folder. They link only under clang, so only ./run builds them.
found = run_command('find', meson.current_source_dir(), '-maxdepth', '1', '-name', '*_fuzz.c', '-printf', '%f\n', check: true)
foreach file : found.stdout().split()
  executable(file.split('.')[0], file, dependencies: core, c_args: '-Wno-unused-parameter',
             link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
