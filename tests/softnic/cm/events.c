// Event channels: turning what happens on an id's descriptors into events.
#include "tests/softnic/cm/cm.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct rdma_event_channel *rdma_create_event_channel(void)
{
    CALL;
    nic_need(&call, nic_is_server() ? nic_world() != NULL : nic_device_count() > 0, ENODEV);
    struct rdma_event_channel *channel = nic_new(&call, KIND_CM_CHANNEL, sizeof *channel);
    if (!channel)
        return NULL;
    channel->fd = epoll_create1(EPOLL_CLOEXEC); // the lowest free number, as in rdma-core
    if (nic_need(&call, channel->fd >= 0, errno))
        return channel;
    nic_delete(channel);
    return NULL;
}

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    UNFAILING_CALL;
    if (nic_may_destroy(&call, channel, KIND_CM_CHANNEL)) {
        close(channel->fd);
        nic_delete(channel);
    }
}

bool cm_watch(struct call *call, struct id *id, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = id};
    bool added = epoll_ctl(id->public.channel->fd, EPOLL_CTL_ADD, fd, &interest) == 0;
    return nic_need(call, added, errno);
}

void cm_unwatch(const struct id *id, int fd)
{
    epoll_ctl(id->public.channel->fd, EPOLL_CTL_DEL, fd, NULL);
}

bool cm_raise(struct call *call, struct id *id, enum rdma_cm_event_type event)
{
    if (!nic_rule(call, id->alarm < 0, "the previous step's event was not awaited"))
        return false;
    id->pending = event;
    id->alarm = nic_raise_fd(eventfd(1, EFD_CLOEXEC));
    return nic_need(call, id->alarm >= 0, errno) && cm_watch(call, id, id->alarm);
}

static void take_pending(struct id *id, struct rdma_cm_event *event)
{
    cm_unwatch(id, id->alarm);
    close(id->alarm);
    id->alarm = -1;
    event->event = id->pending;
}

static void take_request(struct call *call, struct id *listener, struct rdma_cm_event *event)
{
    int fd = nic_raise_fd(accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!nic_need(call, fd >= 0, errno))
        return;
    struct id *id = cm_new_id(call, listener->public.channel, listener->public.context);
    if (!id) {
        close(fd);
        return;
    }
    id->public.verbs = listener->public.verbs;
    id->public.port_num = THE_PORT;
    id->public.route.addr.src_storage = listener->public.route.addr.src_storage;
    id->public.route.addr.dst_storage = listener->public.route.addr.src_storage; // the server is on this machine
    id->state = REQUESTED;
    id->socket = fd;
    id->place = listener->place;
    id->traffic_class = listener->traffic_class;
    event->event = RDMA_CM_EVENT_CONNECT_REQUEST;
    event->id = &id->public;
    event->listen_id = &listener->public;
    event->param.conn = (struct rdma_conn_param){.responder_resources = 1, .initiator_depth = 1};
}

static void take_message(struct call *call, struct id *id, struct rdma_cm_event *event)
{
    uint32_t qp_number;
    if (recv(id->socket, &qp_number, sizeof qp_number, 0) != sizeof qp_number) {
        cm_unwatch(id, id->socket);
        event->event = id->state == CONNECTED ? RDMA_CM_EVENT_DISCONNECTED : RDMA_CM_EVENT_REJECTED;
        id->state = ENDED;
        return;
    }
    if (id->state == DIALLING) {
        if (!nic_owns(call, id->public.qp, KIND_QP))
            return;
        ((struct qp *)id->public.qp)->peer = qp_number;
        id->public.qp->state = IBV_QPS_RTS;
        send(id->socket, &qp_number, sizeof qp_number, MSG_NOSIGNAL);
    }
    id->state = CONNECTED;
    event->event = RDMA_CM_EVENT_ESTABLISHED;
}

static struct rdma_cm_event *take_event(struct call *call, struct rdma_event_channel *channel)
{
    struct epoll_event ready = {0};
    if (!nic_owns(call, channel, KIND_CM_CHANNEL))
        return NULL;
    int count = epoll_wait(channel->fd, &ready, 1, 0);
    nic_need(call, count > 0, count < 0 ? errno : EAGAIN);
    struct rdma_cm_event *event = nic_new(call, KIND_CM_EVENT, sizeof *event);
    if (!event)
        return NULL;
    struct id *id = ready.data.ptr;
    event->id = &id->public;
    nic_depend(event, id);
    if (id->alarm >= 0)
        take_pending(id, event);
    else if (id->state == LISTENING)
        take_request(call, id, event);
    else
        take_message(call, id, event);
    if (!call->error)
        return event;
    nic_delete(event);
    return NULL;
}

static struct rdma_cm_event *try_event(struct rdma_event_channel *channel, bool first_try)
{
    const char *name = "rdma_get_cm_event";
    struct call call __attribute__((cleanup(nic_end))) = first_try ? nic_begin(name) : nic_resume(name);
    return take_event(&call, channel);
}

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **result)
{
    struct rdma_cm_event *event = try_event(channel, true);
    while (!event) {
        if (errno != EAGAIN || fcntl(channel->fd, F_GETFL) & O_NONBLOCK ||
            poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, -1) < 0)
            return -1;
        event = try_event(channel, false);
    }
    *result = event;
    return 0;
}

int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    UNFAILING_CALL;
    if (!nic_may_destroy(&call, event, KIND_CM_EVENT))
        return -1;
    nic_delete(event);
    return 0;
}
