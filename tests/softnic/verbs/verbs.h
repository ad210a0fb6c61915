// What the three libraries share. Each object begins with the public struct that callers hold.
#pragma once

#include "tests/softnic/verbs/call.h"
#include "tests/softnic/wire/knob.h"
#include "tests/softnic/wire/world.h"

#include <errno.h>
#include <infiniband/verbs.h>

enum { SERVER_DEVICE = MAX_DEVICES, THE_PORT = 1, MAX_RD_ATOMIC = 16, MAX_QUEUE = 32768, MAX_SGE = 30 };
#define REMOTE_RIGHTS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

struct qp {
    struct ibv_qp public;
    struct target target; // published from RTR on, under public.qp_num
    bool published;
    uint32_t peer; // RC: the QP at the other end
};

// device.c
int nic_device_count(void);
// The number of a listed device, or -1.
int nic_device_index(const struct ibv_device *device);
struct ibv_context *nic_open(struct call *call, int device);
bool nic_is_fork_safe(void);

// port.c
bool nic_is_infiniband(int device);
void nic_gids(int device, struct gid_table *table);
int nic_pkey_count(int device);
// Fills in where a target is: its device, its LID, and the state of its path.
void nic_place(struct target *target, int device);

// memory.c
// Whether a work request may use this local memory.
bool nic_covers(const struct ibv_pd *pd, const struct ibv_sge *piece, bool write);

// queues.c
void nic_complete(struct ibv_cq *cq, const struct ibv_wc *completion);
int nic_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *completions);
int nic_req_notify_cq(struct ibv_cq *cq, int solicited_only);

// qp.c
struct qp *nic_create_qp(struct call *call, struct ibv_pd *pd, const struct ibv_qp_init_attr *attr);
bool nic_publish_qp(struct call *call, struct qp *qp);
void nic_break_qp(struct qp *qp);
int nic_post_send(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **bad);
