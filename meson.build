project('s3shunt', 'c', version: '0.1.0', meson_version: '>= 0.63',
        default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'werror=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-DHASH_NONFATAL_OOM=1', '-DS3SHUNT_VERSION="@0@"'.format(meson.project_version()),
                      language: 'c')
root = include_directories('.')
# utlist's assertions could abort the program.
product_args = ['-DNDEBUG', '-Wconversion', '-Wshadow', '-Wmissing-prototypes', '-ftls-model=initial-exec',
                '-ffunction-sections', '-fdata-sections']

# Each folder adds its sources, the headers of what it loads lazily, and the archives that it links in, hidden.
core_sources = []
core_deps = [dependency('threads')]
subdir('shims')
subdir('core')
core_library = static_library('core', core_sources, c_args: product_args, include_directories: root,
                              dependencies: core_deps, gnu_symbol_visibility: 'hidden', pic: true)
core = declare_dependency(link_with: core_library, include_directories: root, dependencies: core_deps)

subdir('preload')
subdir('scripts')
subdir('docs')
if get_option('tests')
  subdir('tests')
endif
