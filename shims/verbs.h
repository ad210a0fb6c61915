// libibverbs, libmlx5 and librdmacm, loaded on first use.
#pragma once

#include "shims/library.h"

#include <infiniband/mlx5dv.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

// These macros would turn a call through the table into a call to the library.
#undef ibv_query_port
#undef ibv_reg_mr

// clang-format off
#define VERBS_FUNCTIONS(X) \
    X(ibv_get_device_list) X(ibv_free_device_list) X(ibv_open_device) X(ibv_close_device) X(ibv_query_device) \
    X(ibv_query_port) X(_ibv_query_gid_ex) X(ibv_get_pkey_index) X(ibv_is_fork_initialized) X(ibv_alloc_pd) \
    X(ibv_dealloc_pd) X(ibv_create_cq) X(ibv_destroy_cq) X(ibv_create_srq) X(ibv_destroy_srq) X(ibv_modify_qp) \
    X(ibv_destroy_qp) X(ibv_reg_mr) X(ibv_reg_dmabuf_mr) X(ibv_dereg_mr)
// clang-format on

#define MLX5_FUNCTIONS(X) X(mlx5dv_is_supported) X(mlx5dv_create_qp)

// clang-format off
#define RDMACM_FUNCTIONS(X) \
    X(rdma_create_event_channel) X(rdma_destroy_event_channel) X(rdma_get_cm_event) X(rdma_ack_cm_event) \
    X(rdma_create_id) X(rdma_destroy_id) X(rdma_set_option) X(rdma_bind_addr) X(rdma_listen) X(rdma_get_src_port) \
    X(rdma_create_qp) X(rdma_destroy_qp) X(rdma_accept) X(rdma_reject) X(rdma_disconnect)
// clang-format on

struct verbs {
    VERBS_FUNCTIONS(LIBRARY_MEMBER)
};

struct mlx5 {
    MLX5_FUNCTIONS(LIBRARY_MEMBER)
};

struct rdmacm {
    RDMACM_FUNCTIONS(LIBRARY_MEMBER)
};

// NULL if the library is missing or too old. Only the first call of each loads; later ones are safe under any lock.
const struct verbs *verbs_load(void);
const struct mlx5 *mlx5_load(void);
const struct rdmacm *rdmacm_load(void);
