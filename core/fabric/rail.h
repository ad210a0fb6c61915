// A rail is one port of one RDMA device. Rails last as long as the process, under LOCK_RAILS.
#pragma once

#include "core/base/process.h"
#include "core/base/settings.h"
#include "core/fabric/address.h"
#include "core/fabric/fabric.h"
#include "shims/verbs.h"

enum { MAX_RAILS = 64, MAX_GIDS = 32 };

// One bit for each rail's number.
typedef uint64_t rail_set;

struct gid {
    ip_address bytes;
    ip_address address; // its IP address; zero if it has none
    uint32_t index, type;
};

// What a port said when it was last read.
struct port {
    const char *unusable; // NULL, or why it carries nothing
    enum ibv_port_state state;
    enum ibv_mtu mtu;
    uint16_t lid;
    bool infiniband;
    bool lost; // its device was removed or reset, so this context is of no more use
    size_t gid_count;
    struct gid gids[MAX_GIDS]; // those that could carry traffic
};

// Keeps a call that keeps failing from being tried for every request.
struct setback {
    micros until, pause;
    enum reason reason;
};

struct rail {
    struct ibv_context *context;
    struct device_setting setting; // with the device's name and this port
    unsigned number;
    int numa_node;
    enum { DC_UNKNOWN, DC_YES, DC_NO } dc;
    struct port port;
    struct gate *gates;
    struct setback setbacks[TRANSPORT_RC + 1];
};

static inline rail_set rail_bit(const struct rail *rail)
{
    return (rail_set)1 << rail->number;
}

// Reads the port's state and GID table afresh.
void rail_read_port(const struct rail *rail, struct port *port);
// NULL if it has none.
const struct gid *rail_best_gid(const struct rail *rail, const struct route *route);
// libmlx5 must have been loaded, or found missing, before the lock was taken.
bool rail_has_dc(struct rail *rail);
// Whether a listener may be bound on this GID.
bool rail_has_rc(const struct rail *rail, const struct gid *gid);
int rail_numa_node(const struct ibv_device *device);
