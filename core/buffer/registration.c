#include "core/buffer/registration.h"

#include "core/base/log.h"

#include <stdlib.h>
#include <utlist.h>

struct registration {
    struct area *area;
    struct grant grant;
    uint64_t allocation;
    struct region *region; // NULL while its first user registers it
    unsigned users;
    unsigned epoch, forks;
    struct registration *prev, *next;
};

static struct registration *registrations;

// The locked-memory limit refuses every buffer this large, so those named for one transfer need not find out again.
static struct {
    size_t size;
    micros until;
} over_limit;

static bool areas_overlap(const struct area *a, const struct area *b)
{
    return (uintptr_t)a->data < (uintptr_t)b->data + b->size && (uintptr_t)b->data < (uintptr_t)a->data + a->size;
}

static bool inherited(const struct registration *registration)
{
    return registration->epoch != process_epoch();
}

static void drop(struct registration *registration)
{
    DL_DELETE(registrations, registration);
    registration->area->registration = NULL;
    if (registration->region && !inherited(registration))
        region_unwrap(registration->region);
    free(registration);
}

// False if a transfer still has it.
static bool drop_if_idle(struct registration *registration)
{
    if (registration->users > 0 && !inherited(registration))
        return false;
    drop(registration);
    return true;
}

// False if one of them is still in use.
static bool revoke_others(const struct area *area, bool remote_write, uint64_t party)
{
    bool all = true;
    struct registration *other, *next;
    DL_FOREACH_SAFE (registrations, other, next) {
        bool alike = other->grant.remote_write == remote_write && other->grant.party == party;
        if (!alike && areas_overlap(other->area, area))
            all &= drop_if_idle(other);
    }
    return all;
}

static bool refused(const struct area *area, const struct grant *grant)
{
    micros now = clock_now();
    return now < area->refused_until[grant->remote_write] || (now < over_limit.until && area->size >= over_limit.size);
}

// Joins the kept registration, or makes way for a new one, which the caller then has to fill.
static struct registration *claim(struct area *area, uint64_t allocation, const struct grant *grant)
{
    struct registration *kept = area->registration;
    // Before Linux 5.12, a write after a fork moves the program to new pages and leaves the card with the old ones.
    if (kept && kept->forks == process_forks() && kept->allocation == allocation && same_grant(&kept->grant, grant)) {
        if (!kept->region || area->refused_until[grant->remote_write] == NEVER)
            return NULL;
        kept->users++;
        return kept;
    }
    bool way_is_clear = !kept || drop_if_idle(kept);
    way_is_clear &= revoke_others(area, grant->remote_write, grant->party);
    struct registration *fresh = way_is_clear && !refused(area, grant) ? malloc(sizeof *fresh) : NULL;
    if (!fresh)
        return NULL;
    *fresh = (struct registration){.area = area,
                                   .grant = *grant,
                                   .allocation = allocation,
                                   .users = 1,
                                   .epoch = process_epoch(),
                                   .forks = process_forks()};
    DL_APPEND(registrations, fresh);
    return area->registration = fresh;
}

static void note_refusal(struct area *area, const struct grant *grant, enum reason reason)
{
    micros until = clock_now() + REGISTRATION_RETRY;
    if (area->refused_until[grant->remote_write] < until)
        area->refused_until[grant->remote_write] = until;
    if (reason == REASON_MEMLOCK) {
        over_limit.size = area->size;
        over_limit.until = until;
    }
    log_message(LOG_INFO, "the program's buffer of %zu bytes could not be registered (%s), so it will be copied",
                area->size, reason_text(reason)->name);
}

struct registration *registration_take(struct area *area, uint64_t allocation, const struct grant *grant,
                                       wrap_function wrap, void *context)
{
    lock_take(LOCK_BUFFERS);
    struct registration *registration = claim(area, allocation, grant);
    bool settled = !registration || registration->region;
    lock_drop(LOCK_BUFFERS);
    if (settled)
        return registration;

    // Pinning gigabytes takes seconds, which other threads' buffers should not wait for.
    struct region *region = NULL;
    enum reason reason = wrap(context, grant, &region);

    lock_take(LOCK_BUFFERS);
    if (reason == REASON_NONE) {
        registration->region = region;
    } else {
        note_refusal(area, grant, reason);
        drop(registration);
        registration = NULL;
    }
    lock_drop(LOCK_BUFFERS);
    return registration;
}

struct region *registration_region(const struct registration *registration, const struct grant *grant)
{
    return same_grant(&registration->grant, grant) ? registration->region : NULL;
}

void registration_give(struct registration *registration)
{
    lock_take(LOCK_BUFFERS);
    registration->users--;
    if (registration->area->refused_until[registration->grant.remote_write] == NEVER)
        drop_if_idle(registration);
    lock_drop(LOCK_BUFFERS);
}

void area_revoke_others(struct area *area, bool remote_write, uint64_t party)
{
    lock_take(LOCK_BUFFERS);
    revoke_others(area, remote_write, party);
    lock_drop(LOCK_BUFFERS);
}

void area_refuse(struct area *area)
{
    lock_take(LOCK_BUFFERS);
    area->refused_until[false] = area->refused_until[true] = NEVER;
    lock_drop(LOCK_BUFFERS);
}

void area_clear(struct area *area)
{
    if (area->registration)
        drop(area->registration);
}
