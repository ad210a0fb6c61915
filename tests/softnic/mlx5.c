// The stand-in for libmlx5: DC targets.
#include "tests/softnic/verbs/verbs.h"

#include <infiniband/mlx5dv.h>

bool mlx5dv_is_supported(struct ibv_device *device)
{
    int index = nic_device_index(device);
    return index >= 0 && !nic_knob_is(index, "dc", "off");
}

static bool follows_recipe(struct call *call, const struct ibv_qp_init_attr_ex *attr,
                           const struct mlx5dv_qp_init_attr *mlx5)
{
    return nic_rule(call, attr->qp_type == IBV_QPT_DRIVER, "a DC QP is of type IBV_QPT_DRIVER") &&
           nic_rule(call, attr->comp_mask == IBV_QP_INIT_ATTR_PD, "comp_mask must be IBV_QP_INIT_ATTR_PD") &&
           nic_rule(call, mlx5 && mlx5->comp_mask == MLX5DV_QP_INIT_ATTR_MASK_DC,
                    "comp_mask must be MLX5DV_QP_INIT_ATTR_MASK_DC") &&
           nic_rule(call, mlx5 && mlx5->dc_init_attr.dc_type == MLX5DV_DCTYPE_DCT, "a client is a DC target") &&
           nic_rule(call, attr->srq, "a DC target needs an SRQ") && nic_owns(call, attr->pd, KIND_PD);
}

struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                struct mlx5dv_qp_init_attr *mlx5)
{
    CALL;
    if (!nic_owns(&call, context, KIND_CONTEXT) || !nic_need(&call, mlx5dv_is_supported(context->device), EOPNOTSUPP) ||
        !follows_recipe(&call, attr, mlx5) ||
        !nic_rule(&call, attr->pd->context == context, "the PD is of another context"))
        return NULL;
    struct ibv_qp_init_attr plain = {
        .qp_context = attr->qp_context,
        .send_cq = attr->send_cq,
        .recv_cq = attr->recv_cq,
        .srq = attr->srq,
        .cap = attr->cap,
        .qp_type = attr->qp_type,
    };
    struct qp *qp = nic_create_qp(&call, attr->pd, &plain);
    if (qp)
        qp->target.dc_key = mlx5->dc_init_attr.dct_access_key;
    return (struct ibv_qp *)qp;
}
