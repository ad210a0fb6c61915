executable('load', 'load.c', 'stream.c', 'measure.c', '../programs/digest.c', include_directories: root,
           dependencies: [dependency('libcurl'), dependency('libcrypto'), dependency('threads')])
executable('floor', 'floor.c', 'measure.c', dependencies: [core, softnic_initiator])
executable('crc_bench', 'crc_bench.c', dependencies: core)
