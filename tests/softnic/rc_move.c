// Plain rdma-core code, in the way of the hipobj-rc-v3 servers: one connection and one work request per transfer.
#include "tests/softnic/initiator.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <string.h>
#include <unistd.h>

enum { RESOLVE_MS = 2000, DIAL_MS = 10000, CLOSE_MS = 1000 };
enum { TRANSFER_MS = 5000, BYTES_PER_MS = 4096 }; // a dead link can be silent; the emulated one is slow
enum { RETRIES = 6 };                             // Soft-RoCE takes 7 to mean for ever
enum { ACK_TIMEOUT = 17 };                        // half a second a try: enough for an emulated CPU

struct connection {
    struct rdma_event_channel *events;
    struct rdma_cm_id *id;
    struct ibv_pd *pd;
    struct ibv_comp_channel *completions;
    struct ibv_cq *cq;
    struct ibv_mr *mr;
};

static bool await_event(const struct connection *c, enum rdma_cm_event_type expected, int timeout_ms)
{
    struct pollfd wait = {.fd = c->events->fd, .events = POLLIN};
    struct rdma_cm_event *event;
    if (TEMP_FAILURE_RETRY(poll(&wait, 1, timeout_ms)) != 1 || rdma_get_cm_event(c->events, &event))
        return false;
    bool as_expected = event->event == expected;
    rdma_ack_cm_event(event);
    return as_expected;
}

static bool resolve(struct connection *c, const struct rc_target *target)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(target->port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(target->port)};
    memcpy(&v4.sin_addr, target->address16 + 12, sizeof v4.sin_addr);
    memcpy(&v6.sin6_addr, target->address16, sizeof v6.sin6_addr);
    struct sockaddr *address = IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) ? (struct sockaddr *)&v4 : (struct sockaddr *)&v6;

    c->events = rdma_create_event_channel();
    return c->events && !rdma_create_id(c->events, &c->id, NULL, RDMA_PS_TCP) &&
           !rdma_resolve_addr(c->id, NULL, address, RESOLVE_MS) &&
           await_event(c, RDMA_CM_EVENT_ADDR_RESOLVED, DIAL_MS) && !rdma_resolve_route(c->id, RESOLVE_MS) &&
           await_event(c, RDMA_CM_EVENT_ROUTE_RESOLVED, DIAL_MS);
}

static bool equip(struct connection *c, bool write, void *local, size_t length)
{
    c->pd = ibv_alloc_pd(c->id->verbs);
    c->completions = ibv_create_comp_channel(c->id->verbs);
    if (!c->pd || !c->completions)
        return false;
    c->cq = ibv_create_cq(c->id->verbs, 2, NULL, c->completions, 0);
    c->mr = ibv_reg_mr(c->pd, local, length, write ? 0 : IBV_ACCESS_LOCAL_WRITE);
    struct ibv_qp_init_attr qp = {
        .qp_type = IBV_QPT_RC,
        .send_cq = c->cq,
        .recv_cq = c->cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
    };
    return c->cq && c->mr && !ibv_req_notify_cq(c->cq, 0) && !rdma_create_qp(c->id, c->pd, &qp);
}

static bool dial(const struct connection *c)
{
    uint8_t timeout = ACK_TIMEOUT;
    struct rdma_conn_param parameters = {.responder_resources = 1, .initiator_depth = 1, .retry_count = RETRIES};
    return !rdma_set_option(c->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, sizeof timeout) &&
           !rdma_connect(c->id, &parameters) && await_event(c, RDMA_CM_EVENT_ESTABLISHED, DIAL_MS);
}

// Once connected, any CM event means that the peer has gone, so it ends the wait too.
static bool await_completion(const struct connection *c)
{
    struct pollfd waits[] = {{.fd = c->completions->fd, .events = POLLIN}, {.fd = c->events->fd, .events = POLLIN}};
    struct ibv_cq *cq;
    void *context;
    int timeout_ms = TRANSFER_MS + (int)(c->mr->length / BYTES_PER_MS);
    if (TEMP_FAILURE_RETRY(poll(waits, 2, timeout_ms)) < 1 || !waits[0].revents ||
        ibv_get_cq_event(c->completions, &cq, &context))
        return false;
    ibv_ack_cq_events(cq, 1);
    struct ibv_wc completion;
    return ibv_poll_cq(cq, 1, &completion) == 1 && completion.status == IBV_WC_SUCCESS;
}

static bool transfer(const struct connection *c, const struct rc_target *target, bool write)
{
    struct ibv_sge piece = {.addr = (uintptr_t)c->mr->addr, .length = (uint32_t)c->mr->length, .lkey = c->mr->lkey};
    struct ibv_send_wr request = {
        .sg_list = &piece,
        .num_sge = 1,
        .opcode = write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {.remote_addr = target->address, .rkey = target->rkey},
    };
    struct ibv_send_wr *bad;
    return !ibv_post_send(c->id->qp, &request, &bad) && await_completion(c);
}

static void release(const struct connection *c)
{
    if (c->id && c->id->qp)
        rdma_destroy_qp(c->id);
    if (c->mr)
        ibv_dereg_mr(c->mr);
    if (c->cq)
        ibv_destroy_cq(c->cq);
    if (c->completions)
        ibv_destroy_comp_channel(c->completions);
    if (c->pd)
        ibv_dealloc_pd(c->pd);
    if (c->id)
        rdma_destroy_id(c->id);
    if (c->events)
        rdma_destroy_event_channel(c->events);
}

// softnic's knobs and counters describe the client's machine, so it has to be told whose calls these are.
static void act_as_server(bool server)
{
    void (*tell_softnic)(bool) = (void (*)(bool))dlsym(RTLD_DEFAULT, "nic_act_as_server");
    if (tell_softnic)
        tell_softnic(server);
}

bool rc_move(const struct rc_target *target, bool write, void *local, size_t length)
{
    if (length == 0 || length > UINT32_MAX)
        return length == 0;
    act_as_server(true);
    struct connection c = {0};
    bool moved = false;
    if (resolve(&c, target) && equip(&c, write, local, length) && dial(&c)) {
        moved = transfer(&c, target, write);
        if (!rdma_disconnect(c.id) && moved)
            await_event(&c, RDMA_CM_EVENT_DISCONNECTED, CLOSE_MS);
    }
    release(&c);
    act_as_server(false);
    return moved;
}
