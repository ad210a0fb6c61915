// What every entry point does first: take the lock, count the call, fail it on demand, and check its arguments.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct call {
    const char *name;
    int error; // becomes errno when the call ends
};

// Holds the library's one lock until the end of the block.
#define CALL_NAMED(name) struct call call __attribute__((cleanup(nic_end))) = nic_begin(name)
#define CALL CALL_NAMED(__func__)
// For what cannot report a failure, and for the later rounds of a call that blocks.
#define UNFAILING_CALL struct call call __attribute__((cleanup(nic_end))) = nic_resume(__func__)

struct call nic_begin(const char *name);
struct call nic_resume(const char *name);
void nic_end(const struct call *call);

// Each of these three returns whether the call is still sound, so that checks can be chained.
// A broken rule is a violation.
bool nic_rule(struct call *call, bool kept, const char *rule);
// A failure that is not the caller's fault.
bool nic_need(struct call *call, bool met, int error);

enum kind {
    KIND_CONTEXT,
    KIND_PD,
    KIND_MR,
    KIND_COMP_CHANNEL,
    KIND_CQ,
    KIND_SRQ,
    KIND_QP,
    KIND_CM_CHANNEL,
    KIND_CM_ID,
    KIND_CM_EVENT
};

// Whether `object` is a live object that this process made.
bool nic_owns(struct call *call, const void *object, enum kind kind);

// A zeroed object. Returns NULL and fails the call without memory.
void *nic_new(struct call *call, enum kind kind, size_t size);
// From now on `used` cannot be destroyed before `object`. `used` may be NULL.
void nic_depend(void *object, void *used);
bool nic_may_destroy(struct call *call, const void *object, enum kind kind);
void nic_delete(void *object);
// Walks this process's objects of one kind, starting from NULL.
void *nic_next(const void *object, enum kind kind);

// This process's name in the shared tables.
uint32_t nic_owner(void);

// The calling thread works for the server, whose own card has no knobs and no counters.
void nic_act_as_server(bool server);
bool nic_is_server(void);
