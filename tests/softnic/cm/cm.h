// The stand-in for librdmacm. A connection is an abstract Unix socket, and an event channel is an epoll set of them,
// so no thread is needed and a peer's death shows as an event. The listener answers a dial with its QP number, the
// dialler echoes it, and the end of the stream is a rejection or a disconnect.
#pragma once

#include "tests/softnic/verbs/verbs.h"

#include <rdma/rdma_cma.h>
#include <sys/un.h>

enum id_state { IDLE, BOUND, LISTENING, REQUESTED, ACCEPTED, ADDRESS_KNOWN, ROUTE_KNOWN, DIALLING, CONNECTED, ENDED };

struct id {
    struct rdma_cm_id public;
    enum id_state state;
    int socket;
    int alarm; // readable while `pending` waits to be delivered
    enum rdma_cm_event_type pending;
    struct target place; // the local address, once bound
    uint32_t listing;    // a listener's key in the table of targets
    uint8_t traffic_class;
};

// events.c
bool cm_watch(struct call *call, struct id *id, int fd);
void cm_unwatch(const struct id *id, int fd);
bool cm_raise(struct call *call, struct id *id, enum rdma_cm_event_type event);

// id.c
struct id *cm_new_id(struct call *call, struct rdma_event_channel *channel, void *context);
bool cm_in_state(struct call *call, const struct rdma_cm_id *id, enum id_state state);
// RDMA CM has one context of its own for each device.
struct ibv_context *cm_context(struct call *call, int device);

// address.c
// False for another family than IPv4 or IPv6.
bool cm_split_address(const struct sockaddr *address, struct target *place);
void cm_store_address(struct sockaddr_storage *to, const struct sockaddr *from);
socklen_t cm_socket_name(const struct target *place, struct sockaddr_un *name);
