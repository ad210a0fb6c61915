// Making and ending connections, from both sides.
#include "tests/softnic/cm/cm.h"
#include "tests/softnic/wire/wire.h"

#include <unistd.h>

static bool check_parameters(struct call *call, const struct rdma_cm_id *id, const struct rdma_conn_param *given)
{
    return nic_rule(call, id->qp, "the id has no QP") && nic_owns(call, id->qp, KIND_QP) &&
           (!given ||
            (nic_rule(call,
                      given->responder_resources <= MAX_RD_ATOMIC || given->responder_resources == RDMA_MAX_RESP_RES,
                      "responder_resources is beyond the device's") &&
             nic_rule(call, given->initiator_depth <= MAX_RD_ATOMIC || given->initiator_depth == RDMA_MAX_INIT_DEPTH,
                      "initiator_depth is beyond the device's") &&
             nic_rule(call, given->retry_count <= 7 && given->rnr_retry_count <= 7, "a retry count is above 7")));
}

int rdma_accept(struct rdma_cm_id *public, struct rdma_conn_param *parameters)
{
    CALL;
    struct id *id = (struct id *)public;
    if (!cm_in_state(&call, public, REQUESTED) || !check_parameters(&call, public, parameters))
        return -1;
    struct qp *qp = (struct qp *)public->qp;
    bool serves_reads = !parameters || parameters->responder_resources > 0;
    qp->target.access = serves_reads ? REMOTE_RIGHTS : IBV_ACCESS_REMOTE_WRITE;
    qp->target.gid = id->place.gid;
    qp->target.gid_index = -1; // the dial has checked the address
    if (!nic_publish_qp(&call, qp) || !cm_watch(&call, id, id->socket))
        return -1;
    qp->public.state = IBV_QPS_RTS;
    id->state = ACCEPTED;
    struct device_counters *counters = &nic_world()->devices[id->place.device];
    counters->gid_index = id->place.gid_index < 0 ? 0 : (uint32_t)id->place.gid_index;
    counters->traffic_class = id->traffic_class;
    // If the dialler has gone, the end of its stream says so.
    send(id->socket, &qp->public.qp_num, sizeof qp->public.qp_num, MSG_NOSIGNAL);
    return 0;
}

int rdma_reject(struct rdma_cm_id *public, const void *private_data, uint8_t length)
{
    CALL;
    struct id *id = (struct id *)public;
    if (!cm_in_state(&call, public, REQUESTED) || !nic_rule(&call, private_data || !length, "the private data is null"))
        return -1;
    shutdown(id->socket, SHUT_RDWR);
    id->state = ENDED;
    return 0;
}

int rdma_disconnect(struct rdma_cm_id *public)
{
    CALL;
    const struct id *id = (struct id *)public;
    if (!nic_owns(&call, id, KIND_CM_ID) ||
        !nic_need(&call, id->state == ACCEPTED || id->state == CONNECTED || id->state == ENDED, EINVAL) ||
        (public->qp && !nic_owns(&call, public->qp, KIND_QP)))
        return -1;
    if (public->qp)
        nic_break_qp((struct qp *)public->qp);
    shutdown(id->socket, SHUT_RDWR);
    return 0;
}

// Only a server dials, and from a card of its own.
int rdma_resolve_addr(struct rdma_cm_id *public, struct sockaddr *source, struct sockaddr *destination, int timeout_ms)
{
    CALL;
    struct id *id = (struct id *)public;
    struct target far;
    if (!cm_in_state(&call, public, IDLE) || !nic_need(&call, nic_is_server() && !source, EOPNOTSUPP) ||
        !nic_rule(&call, timeout_ms > 0, "the timeout is not positive") ||
        !nic_need(&call, cm_split_address(destination, &far), EAFNOSUPPORT))
        return -1;
    public->verbs = cm_context(&call, SERVER_DEVICE);
    if (!cm_raise(&call, id, RDMA_CM_EVENT_ADDR_RESOLVED))
        return -1;
    public->port_num = THE_PORT;
    cm_store_address(&public->route.addr.dst_storage, destination);
    id->state = ADDRESS_KNOWN;
    return 0;
}

int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
    CALL;
    if (!cm_in_state(&call, id, ADDRESS_KNOWN) || !nic_rule(&call, timeout_ms > 0, "the timeout is not positive") ||
        !cm_raise(&call, (struct id *)id, RDMA_CM_EVENT_ROUTE_RESOLVED))
        return -1;
    ((struct id *)id)->state = ROUTE_KNOWN;
    return 0;
}

static bool find_listener(struct target *place)
{
    struct table *targets = &nic_world()->targets;
    for (int i = 0; i < SLOTS; i++) {
        struct slot slot;
        pid_t pid;
        if (nic_look_up(targets, targets->slots[i].key, &slot, &pid) && slot.target.kind == TARGET_LISTENER &&
            slot.target.port == place->port && IN6_ARE_ADDR_EQUAL(&slot.target.gid, &place->gid)) {
            *place = slot.target;
            return true;
        }
    }
    return false;
}

static const char *dial(struct id *id, const struct target *listener)
{
    const char *fault = nic_path_fault(listener);
    if (fault)
        return fault;
    struct sockaddr_un name;
    socklen_t length = cm_socket_name(listener, &name);
    id->socket = nic_raise_fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    bool connected = id->socket >= 0 && connect(id->socket, (struct sockaddr *)&name, length) == 0;
    return connected ? NULL : "the listener takes no more connections";
}

int rdma_connect(struct rdma_cm_id *public, struct rdma_conn_param *parameters)
{
    CALL;
    struct id *id = (struct id *)public;
    if (!cm_in_state(&call, public, ROUTE_KNOWN) || !check_parameters(&call, public, parameters))
        return -1;
    struct target listener = {0};
    cm_split_address(&public->route.addr.dst_addr, &listener);
    bool found = find_listener(&listener);
    const char *fault = found ? dial(id, &listener) : "nobody listens there";
    id->state = fault ? ENDED : DIALLING;
    if (!fault)
        return cm_watch(&call, id, id->socket) ? 0 : -1;
    nic_refuse(found ? listener.device : ANY_DEVICE, "connection", fault);
    return cm_raise(&call, id, found ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_REJECTED) ? 0 : -1;
}
