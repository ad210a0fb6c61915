// Chooses the rail for each ticket to a server, from how the earlier ones went. These calls take LOCK_RAILS.
#pragma once

#include "core/fabric/gate.h"
#include "core/fabric/region.h"

// How readily a region takes a new registration in order to use another rail.
enum mobility { MOVE_FREELY, MOVE_RARELY, MOVE_IF_FORCED };

struct wish {
    rail_set held;     // where the region has a key
    rail_set excluded; // where it cannot have one
    enum mobility mobility;
    bool for_ticket; // the caller will report an outcome with peer_finish
};

// The gate comes with a reference.
enum reason peer_choose(const struct grant *grant, const struct wish *wish, struct gate **gate);
// Ends a ticket, and drops its reference.
void peer_finish(struct peer *peer, struct gate *gate, enum ticket_outcome outcome);
// The rail has failed outside any ticket.
void peer_blame(struct peer *peer, const struct rail *rail);
