// Ids, their devices and their queue pairs.
#include "tests/softnic/cm/cm.h"

#include <stdlib.h>
#include <unistd.h>

struct ibv_context *cm_context(struct call *call, int device)
{
    static struct ibv_context *contexts[MAX_DEVICES + 1];
    static pid_t openers[MAX_DEVICES + 1];
    if (!contexts[device] || openers[device] != getpid()) {
        contexts[device] = nic_open(call, device);
        openers[device] = getpid();
    }
    return contexts[device];
}

struct ibv_context **rdma_get_devices(int *count)
{
    CALL;
    int found = nic_device_count();
    struct ibv_context **list = calloc((size_t)found + 1, sizeof(struct ibv_context *));
    nic_need(&call, found > 0, ENODEV);
    nic_need(&call, list, ENOMEM);
    for (int i = 0; list && !call.error && i < found; i++)
        list[i] = cm_context(&call, i);
    if (count)
        *count = call.error ? 0 : found;
    if (!call.error)
        return list;
    free(list);
    return NULL;
}

void rdma_free_devices(struct ibv_context **list)
{
    free(list);
}

bool cm_in_state(struct call *call, const struct rdma_cm_id *id, enum id_state state)
{
    return nic_owns(call, id, KIND_CM_ID) &&
           nic_rule(call, ((const struct id *)id)->state == state, "the id is in the wrong state");
}

struct id *cm_new_id(struct call *call, struct rdma_event_channel *channel, void *context)
{
    struct id *id = nic_new(call, KIND_CM_ID, sizeof *id);
    if (id) {
        id->public =
            (struct rdma_cm_id){.channel = channel, .context = context, .ps = RDMA_PS_TCP, .qp_type = IBV_QPT_RC};
        id->socket = id->alarm = -1;
        nic_depend(id, channel);
    }
    return id;
}

int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **result, void *context,
                   enum rdma_port_space space)
{
    CALL;
    nic_owns(&call, channel, KIND_CM_CHANNEL);
    nic_rule(&call, space == RDMA_PS_TCP, "the port space must be RDMA_PS_TCP");
    struct id *id = cm_new_id(&call, channel, context);
    if (id)
        *result = &id->public;
    return id ? 0 : -1;
}

int rdma_destroy_id(struct rdma_cm_id *public)
{
    CALL;
    struct id *id = (struct id *)public;
    // Each unacknowledged event counts as a user: rdma-core would wait for it.
    if (!nic_may_destroy(&call, id, KIND_CM_ID) || !nic_rule(&call, !public->qp, "the id's QP must be destroyed first"))
        return -1;
    if (id->listing)
        nic_revoke(&nic_world()->targets, id->listing);
    if (id->alarm >= 0) {
        cm_unwatch(id, id->alarm);
        close(id->alarm);
    }
    if (id->socket >= 0) {
        cm_unwatch(id, id->socket);
        shutdown(id->socket, SHUT_RDWR); // a forked child may hold a copy
        close(id->socket);
    }
    nic_delete(id);
    return 0;
}

int rdma_set_option(struct rdma_cm_id *id, int level, int option, void *value, size_t length)
{
    CALL;
    bool byte = option == RDMA_OPTION_ID_TOS || option == RDMA_OPTION_ID_ACK_TIMEOUT;
    bool flag = option == RDMA_OPTION_ID_REUSEADDR || option == RDMA_OPTION_ID_AFONLY;
    if (!nic_owns(&call, id, KIND_CM_ID) || !nic_need(&call, level == RDMA_OPTION_ID && (byte || flag), ENOSYS) ||
        !nic_rule(&call, length == (byte ? sizeof(uint8_t) : sizeof(int)), "the value has the wrong size"))
        return -1;
    if (option == RDMA_OPTION_ID_TOS)
        ((struct id *)id)->traffic_class = *(uint8_t *)value;
    return 0;
}

int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
    CALL;
    if (!nic_owns(&call, id, KIND_CM_ID) || !nic_owns(&call, pd, KIND_PD) ||
        !nic_rule(&call, !id->qp, "the id has a QP already") ||
        !nic_rule(&call, pd->context == id->verbs, "the PD is not of the id's own context") ||
        !nic_rule(&call, attr->qp_type == IBV_QPT_RC, "the QP must be of type RC"))
        return -1;
    struct qp *qp = nic_create_qp(&call, pd, attr);
    if (!qp)
        return -1;
    qp->public.state = IBV_QPS_INIT;
    id->qp = &qp->public;
    id->pd = pd;
    return 0;
}

void rdma_destroy_qp(struct rdma_cm_id *id)
{
    UNFAILING_CALL;
    if (nic_owns(&call, id, KIND_CM_ID) && nic_may_destroy(&call, id->qp, KIND_QP)) {
        nic_break_qp((struct qp *)id->qp);
        nic_delete(id->qp);
        id->qp = NULL;
    }
}
