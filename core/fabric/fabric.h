// The RDMA devices, and what is known about reaching one server through them.
#pragma once

#include "core/base/reason.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum transport { TRANSPORT_DC, TRANSPORT_RC };

// Loads rdma-core and finds the devices, once per process. Cheap afterwards, whatever the answer.
enum reason fabric_open(void);
bool fabric_has_dc(void);

// One server, with the health of each rail towards it. Lives as long as the process; any thread may use it.
struct peer;
// `host` is a name or an address, as in a URL. NULL without memory.
struct peer *peer_new(const char *host);

// Who may do what to a buffer. A key serves one grant and is replaced before its buffer serves another.
struct grant {
    struct peer *peer;
    enum transport transport;
    bool remote_write; // a GET; otherwise remote read, a PUT
    uint64_t party;    // stands for one endpoint and one identity
};

static inline bool same_party(const struct grant *one, const struct grant *other)
{
    return one->party == other->party && one->peer == other->peer;
}

static inline bool same_grant(const struct grant *one, const struct grant *other)
{
    return same_party(one, other) && one->transport == other->transport && one->remote_write == other->remote_write;
}

// One port of one device, as `s3shunt doctor` lists it. The strings are constants.
struct port_description {
    char device[64];
    int port;               // 0 if the device could not be opened, or S3SHUNT_DEVICES names one that is not there
    const char *state;      // "active", "down", ...
    const char *link_layer; // "InfiniBand" or "Ethernet"
    int mtu;                // bytes
    int gid_index;          // -1 if none can be used
    const char *gid_type;   // "InfiniBand", "RoCE v1" or "RoCE v2"
    char gid[46];           // as an IP address
    bool dc;                // mlx5 direct verbs drive it, so it can carry the DC dialects
    bool rc;                // it has an IP address to listen on
    bool routed;            // the route to the host leaves through it
    int numa_node;          // -1 if unknown
    const char *unusable;   // NULL, or why it carries nothing
};

// Describes up to `capacity` ports, with the GIDs that would be used towards `host` (NULL: no server in particular).
// Returns how many it wrote; with none, fabric_open says why.
size_t fabric_describe(const char *host, struct port_description *ports, size_t capacity);
