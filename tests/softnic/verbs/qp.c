// Queue pairs. The caller takes a DC target through its states; RDMA CM does that for an RC QP.
#include "tests/softnic/verbs/verbs.h"
#include "tests/softnic/wire/wire.h"

static bool check_queues(struct call *call, const struct ibv_pd *pd, const struct ibv_qp_init_attr *attr)
{
    const struct ibv_qp_cap *cap = &attr->cap;
    return nic_owns(call, pd, KIND_PD) && nic_owns(call, attr->send_cq, KIND_CQ) &&
           nic_owns(call, attr->recv_cq, KIND_CQ) && (!attr->srq || nic_owns(call, attr->srq, KIND_SRQ)) &&
           nic_rule(call,
                    attr->send_cq->context == pd->context && attr->recv_cq->context == pd->context &&
                        (!attr->srq || attr->srq->context == pd->context),
                    "objects of different contexts are mixed") &&
           nic_rule(call,
                    cap->max_send_wr <= MAX_QUEUE && cap->max_recv_wr <= MAX_QUEUE && cap->max_send_sge <= MAX_SGE &&
                        cap->max_recv_sge <= MAX_SGE,
                    "a capacity is beyond the device's");
}

struct qp *nic_create_qp(struct call *call, struct ibv_pd *pd, const struct ibv_qp_init_attr *attr)
{
    struct qp *qp = check_queues(call, pd, attr) ? nic_new(call, KIND_QP, sizeof *qp) : NULL;
    if (!qp)
        return NULL;
    qp->public = (struct ibv_qp){
        .context = pd->context,
        .qp_context = attr->qp_context,
        .pd = pd,
        .send_cq = attr->send_cq,
        .recv_cq = attr->recv_cq,
        .srq = attr->srq,
        .state = IBV_QPS_RESET,
        .qp_type = attr->qp_type,
    };
    qp->target.kind = attr->qp_type == IBV_QPT_RC ? TARGET_RC : TARGET_DC;
    qp->target.pd = pd->handle;
    nic_depend(qp, pd);
    nic_depend(qp, attr->send_cq);
    nic_depend(qp, attr->recv_cq);
    nic_depend(qp, attr->srq);
    return qp;
}

bool nic_publish_qp(struct call *call, struct qp *qp)
{
    nic_place(&qp->target, nic_device_index(qp->public.context->device));
    qp->public.qp_num = nic_publish(&nic_world()->targets, nic_owner(), &(struct slot){.target = qp->target});
    qp->published = qp->public.qp_num != 0;
    return nic_need(call, qp->published, ENOMEM);
}

void nic_break_qp(struct qp *qp)
{
    if (qp->published)
        nic_revoke(&nic_world()->targets, qp->public.qp_num);
    qp->published = false;
    qp->public.state = IBV_QPS_ERR;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    CALL;
    if (nic_may_destroy(&call, qp, KIND_QP)) {
        nic_break_qp((struct qp *)qp);
        nic_delete(qp);
    }
    return call.error;
}

static void target_to_init(struct call *call, struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    int device = nic_device_index(qp->public.context->device);
    nic_rule(call, mask == (IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
             "INIT takes exactly STATE, PKEY_INDEX, PORT and ACCESS_FLAGS");
    nic_rule(call, attr->port_num == THE_PORT, "no such port");
    nic_rule(call, attr->pkey_index < nic_pkey_count(device), "no such partition key");
    if (!nic_rule(call, !(attr->qp_access_flags & ~(unsigned)(REMOTE_RIGHTS | IBV_ACCESS_LOCAL_WRITE)),
                  "an access flag that a payload does not need"))
        return;
    qp->target.access = attr->qp_access_flags;
    qp->public.state = IBV_QPS_INIT;
    nic_world()->devices[device].pkey_index = attr->pkey_index;
}

static bool choose_gid(struct call *call, struct qp *qp, const struct ibv_ah_attr *path)
{
    int device = nic_device_index(qp->public.context->device);
    struct gid_table table;
    nic_gids(device, &table);
    int index = path->is_global ? path->grh.sgid_index : 0;
    if (!nic_rule(call, path->is_global || nic_is_infiniband(device), "RoCE needs is_global") ||
        !nic_rule(call, !path->is_global || path->grh.hop_limit > 0, "the hop limit is zero") ||
        !nic_need(call, index < table.length, EINVAL))
        return false;
    enum gid_kind kind = table.entries[index].kind;
    qp->target.gid = table.entries[index].gid;
    qp->target.gid_index = (int16_t)index;
    return nic_need(call, kind != GID_EMPTY && kind != GID_UNREADABLE, ENODATA) &&
           nic_rule(call, kind != GID_ROCE_V1, "the GID is RoCE v1");
}

static void target_to_rtr(struct call *call, struct qp *qp, const struct ibv_qp_attr *attr, int mask)
{
    const struct ibv_ah_attr *path = &attr->ah_attr;
    nic_rule(call, mask == (IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU),
             "RTR takes exactly STATE, MIN_RNR_TIMER, AV and PATH_MTU");
    nic_rule(call, attr->path_mtu == IBV_MTU_4096, "the MTU is not the port's, and DC does not negotiate it");
    nic_rule(call, attr->min_rnr_timer < 32 && path->sl < 16, "the RNR timer or service level is out of range");
    nic_rule(call, path->port_num == THE_PORT, "the address names another port");
    if (!choose_gid(call, qp, path) || !nic_publish_qp(call, qp))
        return;
    qp->public.state = IBV_QPS_RTR;
    struct device_counters *counters = &nic_world()->devices[qp->target.device];
    counters->gid_index = (uint32_t)qp->target.gid_index;
    counters->traffic_class = path->grh.traffic_class;
    counters->service_level = path->sl;
}

int ibv_modify_qp(struct ibv_qp *public, struct ibv_qp_attr *attr, int mask)
{
    CALL;
    if (!nic_owns(&call, public, KIND_QP) || !nic_rule(&call, mask & IBV_QP_STATE, "the mask lacks STATE"))
        return call.error;
    struct qp *qp = (struct qp *)public;
    if (qp->target.kind == TARGET_RC) {
        if (nic_rule(&call, attr->qp_state == IBV_QPS_ERR, "RDMA CM owns this QP's state"))
            nic_break_qp(qp);
    } else if (public->state == IBV_QPS_RESET && attr->qp_state == IBV_QPS_INIT) {
        target_to_init(&call, qp, attr, mask);
    } else if (nic_rule(&call, public->state == IBV_QPS_INIT && attr->qp_state == IBV_QPS_RTR,
                        "a DC target goes from RESET to INIT to RTR, and no further")) {
        target_to_rtr(&call, qp, attr, mask);
    }
    return call.error;
}

static int prepare(struct qp *qp, const struct ibv_send_wr *work, struct request *request)
{
    CALL_NAMED("ibv_post_send");
    bool write = work->opcode == IBV_WR_RDMA_WRITE;
    if (!nic_owns(&call, qp, KIND_QP) || !nic_rule(&call, qp->peer, "the QP was never connected") ||
        !nic_need(&call, (write || work->opcode == IBV_WR_RDMA_READ) && work->num_sge == 1, EOPNOTSUPP) ||
        !nic_rule(&call, nic_covers(qp->public.pd, work->sg_list, !write), "the lkey does not cover the memory"))
        return call.error;
    *request = (struct request){
        .kind = TARGET_RC,
        .qp_number = qp->public.state == IBV_QPS_RTS ? qp->peer : 0,
        .rkey = work->wr.rdma.rkey,
        .address = work->wr.rdma.remote_addr,
        .write = write,
        .local = (void *)(uintptr_t)work->sg_list->addr, // NOLINT(performance-no-int-to-ptr)
        .length = work->sg_list->length,
    };
    return 0;
}

static void finish(struct qp *qp, const struct ibv_send_wr *work, bool moved)
{
    UNFAILING_CALL;
    struct ibv_wc completion = {
        .wr_id = work->wr_id,
        .status = moved ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR,
        .opcode = work->opcode == IBV_WR_RDMA_WRITE ? IBV_WC_RDMA_WRITE : IBV_WC_RDMA_READ,
        .byte_len = work->sg_list->length,
    };
    if (!moved)
        nic_break_qp(qp);
    if (!moved || work->send_flags & IBV_SEND_SIGNALED)
        nic_complete(qp->public.send_cq, &completion);
}

// The bytes move before this returns, with the lock released.
int nic_post_send(struct ibv_qp *qp, struct ibv_send_wr *work, struct ibv_send_wr **bad)
{
    for (; work; work = work->next) {
        struct request request;
        int error = prepare((struct qp *)qp, work, &request);
        if (error) {
            *bad = work;
            return error;
        }
        finish((struct qp *)qp, work, nic_move(&request));
    }
    return 0;
}
