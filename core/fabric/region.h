// Registered memory, and the tickets that open a range of it to a server for one request.
#pragma once

#include "core/fabric/fabric.h"

#include <stddef.h>

struct region;
struct rail;
struct gate;

char *region_data(const struct region *region);
size_t region_size(const struct region *region);
// Whether it was made before a fork. It then opens no ticket, and a pool buffer's memory is not mapped in the child.
bool region_inherited(const struct region *region);

// In place of a dma-buf descriptor, these have the address registered.
enum { HOST_MEMORY = -1, PEER_MEMORY = -2 };

// Memory that someone else owns. With a dma-buf descriptor, which the region takes over, `dmabuf_offset` is where
// `data` lies in it. Keys cover exactly these bytes. Threads may share the region.
enum reason region_wrap(void *data, size_t size, int dmabuf, uint64_t dmabuf_offset, const struct grant *grant,
                        struct region **region);
// Revokes a wrapped region's keys and frees it.
void region_unwrap(struct region *region);

// All that a token says.
struct ticket {
    uint64_t address, length;
    uint32_t rkey;
    uint8_t gid[16];       // DC: the GID. RC: the listener's address
    uint16_t lid;          // DC
    uint32_t target;       // DC
    uint16_t port;         // RC: the listener's port
    struct region *region; // NULL when closed
    struct rail *rail;
    struct gate *gate;
    unsigned key_generation;
};

enum ticket_outcome {
    TICKET_CONFIRMED,   // the key stays live, and the rail is known to work
    TICKET_UNCONFIRMED, // the key is revoked; the rail is not to blame
    TICKET_FAILED,      // the key is revoked, and the rail rests if another can take its place
};

// Opens a range under the grant that the region was taken with, registering again if its key was revoked. Spreads
// tickets over the healthy rails. For RC, the listener accepts connections while any ticket is open.
enum reason ticket_open(struct ticket *ticket, struct region *region, size_t offset, size_t length);
// Whether another ticket's outcome has revoked this one's key, which then explains its failure.
bool ticket_revoked(const struct ticket *ticket);
// Once this returns with anything but TICKET_CONFIRMED, the server cannot touch the region with that key.
// Does nothing to a closed or zeroed ticket.
void ticket_close(struct ticket *ticket, enum ticket_outcome outcome);
