# The initiator links the real rdma-core; LD_LIBRARY_PATH swaps in the stand-ins.
rdma_core = [dependency('libibverbs'), dependency('librdmacm')]
softnic_initiator = declare_dependency(
  link_with: static_library('initiator', 'rc_move.c', include_directories: root, dependencies: rdma_core),
  include_directories: root, dependencies: rdma_core)
