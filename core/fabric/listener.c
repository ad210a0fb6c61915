#include "core/fabric/listener.h"

#include "core/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

// A server dials for each request, so there is room for one connection per open ticket and these.
enum { SPARE_CONNECTIONS = 32, MOST_CONNECTIONS = 1024, BACKLOG = 1024, TICK_MILLISECONDS = 250 };
// Servers allow themselves 10 s to dial, 60 s to transfer and 5 s to hang up.
#define OLDEST_CONNECTION (90 * SECOND)
#define LONGEST_IDLE SECOND

struct connection {
    struct rdma_cm_id *id;
    struct gate *gate;
    micros accepted;
    struct connection *prev, *next;
};

// Under LOCK_LISTENER. Events are fetched and acknowledged under it too, so destroying an id never waits for one.
static struct service {
    unsigned epoch;
    struct rdma_event_channel *channel;
    struct connection *connections;
    unsigned connection_count;
} service;

void listener_setting(ip_address *address, uint16_t *port)
{
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
    snprintf(text, sizeof text, "%s", settings_get()->listen ? settings_get()->listen : "");
    *port = 0;
    char *colon = strrchr(text, ':');
    if (colon && !address_parse(text, address)) {
        *colon = '\0';
        *port = (uint16_t)strtoul(colon + 1, NULL, 10);
    }
    union socket_address any;
    if (!address_parse(text, address) ||
        (address_to_socket(address, 0, &any) == sizeof any.v4 && any.v4.sin_addr.s_addr == INADDR_ANY))
        *address = in6addr_any;
}

static void hang_up(struct connection *connection)
{
    const struct rdmacm *cm = rdmacm_load();
    cm->rdma_disconnect(connection->id);
    cm->rdma_destroy_qp(connection->id);
    cm->rdma_destroy_id(connection->id);
    DL_DELETE(service.connections, connection);
    service.connection_count--;
    free(connection);
}

static bool has_room(const struct gate *gate)
{
    unsigned tickets = gate->tickets, connections = 0;
    for (const struct connection *connection = service.connections; connection; connection = connection->next)
        connections += connection->gate == gate;
    return tickets > 0 && connections < tickets + SPARE_CONNECTIONS && service.connection_count < MOST_CONNECTIONS;
}

static bool connect_queue_pair(struct gate *gate, struct rdma_cm_id *id)
{
    const struct rdmacm *cm = rdmacm_load();
    struct ibv_qp_init_attr attributes = {
        .qp_type = IBV_QPT_RC,
        .send_cq = gate->cq,
        .recv_cq = gate->cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
    };
    id->verbs = gate->pd->context; // differs only in a forked child: see context_for
    if (cm->rdma_create_qp(id, gate->pd, &attributes) != 0)
        return false;
    // With no parameters, librdmacm grants as many outstanding reads as the server asked for and the device allows.
    if (cm->rdma_accept(id, NULL) == 0)
        return true;
    cm->rdma_destroy_qp(id);
    return false;
}

static void admit(struct gate *gate, struct rdma_cm_id *id)
{
    struct connection *connection = gate && has_room(gate) ? calloc(1, sizeof *connection) : NULL;
    if (!connection || !connect_queue_pair(gate, id)) {
        log_message(LOG_DEBUG, "refused an RDMA connection");
        rdmacm_load()->rdma_reject(id, NULL, 0);
        rdmacm_load()->rdma_destroy_id(id);
        free(connection);
        return;
    }
    *connection = (struct connection){.id = id, .gate = gate, .accepted = clock_now()};
    DL_APPEND(service.connections, connection);
    service.connection_count++;
}

static void handle(struct rdma_cm_event *event)
{
    enum rdma_cm_event_type type = event->event;
    struct rdma_cm_id *id = event->id;
    struct gate *gate = type == RDMA_CM_EVENT_CONNECT_REQUEST ? event->listen_id->context : NULL;
    rdmacm_load()->rdma_ack_cm_event(event);
    if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        admit(gate, id);
    } else if (type != RDMA_CM_EVENT_ESTABLISHED) {
        struct connection *connection;
        DL_SEARCH_SCALAR(service.connections, connection, id, id);
        if (connection)
            hang_up(connection);
    }
}

static void age_out(void)
{
    micros now = clock_now();
    struct connection *connection, *next;
    DL_FOREACH_SAFE (service.connections, connection, next) {
        const struct gate *gate = connection->gate;
        if (now - connection->accepted > OLDEST_CONNECTION ||
            (gate->tickets == 0 && now - gate->last_ticket_end > LONGEST_IDLE))
            hang_up(connection);
    }
}

static void *serve(void *argument)
{
    struct rdma_event_channel *channel = argument;
    struct pollfd watched = {.fd = channel->fd, .events = POLLIN};
    for (int timeout = -1; !(watched.revents & POLLNVAL);) {
        poll(&watched, 1, timeout);
        lock_take(LOCK_LISTENER);
        struct rdma_cm_event *event;
        bool readable = watched.revents & POLLIN;
        bool fetched = readable && rdmacm_load()->rdma_get_cm_event(channel, &event) == 0;
        if (fetched)
            handle(event);
        age_out();
        timeout = service.connections ? TICK_MILLISECONDS : -1;
        if (watched.revents & POLLNVAL)
            service.channel = NULL; // the program closed our descriptor; the next listener gets another
        lock_drop(LOCK_LISTENER);
        if (watched.revents && !fetched)
            poll(NULL, 0, 10); // do not spin on a channel that keeps failing
    }
    return NULL;
}

static int start_service(void)
{
    if (service.epoch != process_epoch())
        service = (struct service){.epoch = process_epoch()};
    if (service.channel)
        return 0;
    struct rdma_event_channel *channel = rdmacm_load()->rdma_create_event_channel();
    if (!channel)
        return last_error();
    if (fcntl(channel->fd, F_SETFL, O_NONBLOCK) != 0 || !thread_start("s3shunt-listen", serve, channel)) {
        rdmacm_load()->rdma_destroy_event_channel(channel);
        return EAGAIN;
    }
    service.channel = channel;
    return 0;
}

static int bind_to(struct gate *gate, uint16_t port)
{
    union socket_address address;
    address_to_socket(&gate->listen_address, port, &address);
    return rdmacm_load()->rdma_bind_addr(gate->listener, &address.any) == 0 ? 0 : last_error();
}

static int bind_listener(struct gate *gate)
{
    uint16_t port;
    listener_setting(&gate->listen_address, &port);
    if (IN6_IS_ADDR_UNSPECIFIED(&gate->listen_address))
        gate->listen_address = gate->gid.address;
    int error = bind_to(gate, port);
    // The token names the port, so any other serves as well.
    if (port && (error == EADDRINUSE || error == EADDRNOTAVAIL))
        error = bind_to(gate, 0);
    return error;
}

// The context for the gate's protection domain, which is that of the listening id. But librdmacm keeps its contexts
// across fork, and whatever a child made on its parent's would stay pinned after the child's death.
static struct ibv_context *context_for(const struct gate *gate)
{
    struct ibv_context *context = gate->listener->verbs;
    if (!context)
        return NULL;
    bool same_device = strcmp(context->device->name, gate->rail->setting.name) == 0;
    return same_device && process_epoch() > 1 ? gate->rail->context : context;
}

static int start_listening(struct gate *gate)
{
    const struct rdmacm *cm = rdmacm_load();
    struct rdma_cm_id *id;
    if (cm->rdma_create_id(service.channel, &id, gate, RDMA_PS_TCP) != 0)
        return last_error();
    gate->listener = id;
    uint8_t traffic_class = (uint8_t)gate->rail->setting.traffic_class;
    if (gate->rail->setting.traffic_class >= 0 &&
        cm->rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &traffic_class, sizeof traffic_class) != 0)
        return last_error();
    int error = bind_listener(gate);
    if (error)
        return error;
    struct ibv_context *context = context_for(gate);
    error = context ? gate_furnish(gate, context) : ENODEV;
    if (error)
        return error;
    gate->listen_port = ntohs(cm->rdma_get_src_port(id));
    return cm->rdma_listen(id, BACKLOG) == 0 ? 0 : last_error();
}

int listener_open(struct gate *gate)
{
    lock_take(LOCK_LISTENER);
    int error = start_service();
    if (!error)
        error = start_listening(gate);
    lock_drop(LOCK_LISTENER);
    return error;
}

void listener_close(struct gate *gate)
{
    if (!gate->listener)
        return;
    lock_take(LOCK_LISTENER);
    struct connection *connection, *next;
    DL_FOREACH_SAFE (service.connections, connection, next)
        if (connection->gate == gate)
            hang_up(connection);
    gate->listener->context = NULL; // should it outlive rdma_destroy_id, it admits nobody
    rdmacm_load()->rdma_destroy_id(gate->listener);
    gate->listener = NULL;
    lock_drop(LOCK_LISTENER);
}
