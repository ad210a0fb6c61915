// The RDMA devices, and what is known about reaching one server through them.
#pragma once

#include "core/base/reason.h"

#include <stdbool.h>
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
