// The registrations of the program's own memory. No byte is ever registered for two grants at once.
#pragma once

#include "core/base/process.h"
#include "core/fabric/region.h"

// How long memory that could not be registered is left alone.
#define REGISTRATION_RETRY (60 * SECOND)

struct registration;

// What one named buffer keeps between transfers. Guarded by LOCK_BUFFERS.
struct area {
    char *data;
    size_t size;
    struct registration *registration;
    micros refused_until[2]; // by direction: read-only memory refuses only one
};

// Registers the memory. `context` is registration_take's.
typedef enum reason (*wrap_function)(void *context, const struct grant *grant, struct region **region);

// The kept registration, or a new one. `allocation` changes when other memory comes to lie at the same address.
// NULL if it cannot be registered, or while another transfer has some of these bytes under another grant.
struct registration *registration_take(struct area *area, uint64_t allocation, const struct grant *grant,
                                       wrap_function wrap, void *context);
// NULL unless it serves this grant.
struct region *registration_region(const struct registration *registration, const struct grant *grant);
void registration_give(struct registration *registration);

// Revokes the idle keys over any of these bytes that serve another direction or party.
void area_revoke_others(struct area *area, bool remote_write, uint64_t party);
// Offers no registration from now on; the present one goes with its last transfer.
void area_refuse(struct area *area);
// For an area that no transfer uses any more. The caller holds LOCK_BUFFERS.
void area_clear(struct area *area);
