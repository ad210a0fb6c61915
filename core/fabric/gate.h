// A gate is where servers come in on one GID of a rail: a protection domain with a DC target or an RC listener.
// Everything here is called under LOCK_RAILS.
#pragma once

#include "core/fabric/rail.h"

#include <stdatomic.h>

struct gate {
    struct rail *rail;
    enum transport transport;
    struct gid gid;
    enum ibv_mtu mtu;
    uint16_t lid;
    struct ibv_pd *pd;
    struct ibv_cq *cq;

    struct ibv_srq *srq; // DC
    struct ibv_qp *target;
    uint32_t target_number;

    struct rdma_cm_id *listener; // RC
    ip_address listen_address;
    uint16_t listen_port;

    atomic_bool retired; // nothing gets in any more, and its keys are void
    atomic_uint tickets;
    _Atomic micros last_ticket_end;
    unsigned references;
    unsigned failures; // since the last confirmed ticket
    struct gate *next;
};

// Finds or opens the gate, and adds a reference.
enum reason gate_get(struct rail *rail, enum transport transport, const struct gid *gid, struct gate **gate);
void gate_release(struct gate *gate);
// Shuts out every server for good. The rail opens another gate, with another protection domain, when it needs one.
void gate_retire(struct gate *gate);
// Retires those that no longer agree with what the port says.
void gates_retire_stale(struct rail *rail);

// For target.c and listener.c: gives the gate its protection domain and completion queue. Returns an errno.
int gate_furnish(struct gate *gate, struct ibv_context *context);
// The errno of a call that has just failed. Never 0.
int last_error(void);
