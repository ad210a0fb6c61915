#include "core/fabric/target.h"

#include "core/base/log.h"

#include <errno.h>
#include <sys/param.h>

enum { HOP_LIMIT = 64, MIN_RNR_TIMER = 12, DESTROY_ATTEMPTS = 3 };

static int create_target(struct gate *gate)
{
    // A target must have a shared receive queue, though nothing is ever received.
    gate->srq =
        verbs_load()->ibv_create_srq(gate->pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = 1, .max_sge = 1}});
    if (!gate->srq)
        return last_error();
    struct ibv_qp_init_attr_ex common = {
        .qp_type = IBV_QPT_DRIVER,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = gate->pd,
        .srq = gate->srq,
        .send_cq = gate->cq,
        .recv_cq = gate->cq,
    };
    struct mlx5dv_qp_init_attr direct = {
        .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
        .dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCT, .dct_access_key = settings_get()->dc_key},
    };
    gate->target = mlx5_load()->mlx5dv_create_qp(gate->rail->context, &common, &direct);
    return gate->target ? 0 : last_error();
}

static int find_partition(const struct rail *rail)
{
    const struct device_setting *setting = &rail->setting;
    if (setting->partition_key < 0)
        return 0;
    // The top bit is membership, which people often leave out. Full membership is the better match.
    const uint16_t keys[] = {(uint16_t)(setting->partition_key | 0x8000), (uint16_t)(setting->partition_key & 0x7fff)};
    int index = -1;
    for (size_t i = 0; i < 2 && index < 0; i++)
        index = verbs_load()->ibv_get_pkey_index(rail->context, (uint8_t)setting->port, htobe16(keys[i]));
    if (index < 0)
        log_message(LOG_WARNING, "%s port %d is not in partition 0x%04x, which S3SHUNT_DEVICES names", setting->name,
                    setting->port, (unsigned)setting->partition_key);
    return index;
}

static int move_to_init(struct gate *gate)
{
    int partition = find_partition(gate->rail);
    if (partition < 0)
        return ENOENT;
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_INIT,
        .pkey_index = (uint16_t)partition,
        .port_num = (uint8_t)gate->rail->setting.port,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
    };
    return verbs_load()->ibv_modify_qp(gate->target, &attributes,
                                       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
}

static int move_to_ready(struct gate *gate)
{
    const struct device_setting *setting = &gate->rail->setting;
    struct ibv_qp_attr attributes = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = gate->mtu,
        .min_rnr_timer = MIN_RNR_TIMER,
        .ah_attr = {.is_global = 1, .port_num = (uint8_t)setting->port, .sl = (uint8_t)MAX(setting->service_level, 0)},
    };
    attributes.ah_attr.grh = (struct ibv_global_route){
        .sgid_index = (uint8_t)gate->gid.index,
        .hop_limit = HOP_LIMIT,
        .traffic_class = (uint8_t)MAX(setting->traffic_class, 0),
    };
    return verbs_load()->ibv_modify_qp(gate->target, &attributes,
                                       IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU);
}

int target_open(struct gate *gate)
{
    int error = gate_furnish(gate, gate->rail->context);
    if (!error)
        error = create_target(gate);
    if (!error)
        error = move_to_init(gate);
    if (!error)
        error = move_to_ready(gate);
    if (error)
        return error;
    // A target has no number until it is ready.
    gate->target_number = gate->target->qp_num;
    return gate->target_number ? 0 : EPROTO;
}

// A target has no error state to be put in: only destroying it stops it.
static bool destroy_target(struct gate *gate)
{
    for (int attempt = 0; attempt < DESTROY_ATTEMPTS; attempt++)
        if (verbs_load()->ibv_destroy_qp(gate->target) == 0)
            return true;
    log_message(LOG_ERROR, "%s: cannot destroy a DC target", gate->rail->setting.name);
    return false;
}

void target_close(struct gate *gate)
{
    if (gate->target && !destroy_target(gate))
        gate->references++; // it keeps hold of its queues and its domain
    else if (gate->srq)
        verbs_load()->ibv_destroy_srq(gate->srq);
    gate->target = NULL;
    gate->srq = NULL;
}
