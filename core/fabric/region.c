#include "core/fabric/region.h"

#include "core/fabric/budget.h"
#include "core/fabric/keys.h"
#include "core/fabric/pool.h"

#include <string.h>
#include <unistd.h>

char *region_data(const struct region *region)
{
    return region->data;
}

size_t region_size(const struct region *region)
{
    return region->size;
}

bool region_inherited(const struct region *region)
{
    return region->epoch != process_epoch();
}

// Fork protection hides whole pages from a child, with whatever else of the program's lies on them.
static bool would_hide_neighbours(const void *data, size_t size)
{
    return verbs_load()->ibv_is_fork_initialized() == IBV_FORK_ENABLED &&
           ((uintptr_t)data | size) % (size_t)getpagesize() != 0;
}

static enum reason try_wrap(void *data, size_t size, int dmabuf, uint64_t dmabuf_offset, const struct grant *grant,
                            struct region **wrapped)
{
    if (!pool_charge(size))
        return budget_room().limit;
    struct region *region = region_new(data, size, grant);
    if (!region) {
        budget_refund(size);
        return REASON_MEMORY;
    }
    region->dmabuf = dmabuf;
    region->dmabuf_offset = dmabuf_offset;
    struct key *key;
    enum reason reason = keys_provide(region, false, &key);
    if (reason == REASON_NONE)
        *wrapped = region;
    else
        region_free(region);
    return reason;
}

enum reason region_wrap(void *data, size_t size, int dmabuf, uint64_t dmabuf_offset, const struct grant *grant,
                        struct region **region)
{
    *region = NULL;
    if (dmabuf >= 0 && (dmabuf = descriptor_move_high(dmabuf)) < 0)
        return REASON_BUSY;
    enum reason reason = fabric_open();
    if (reason == REASON_NONE && (size == 0 || (dmabuf < 0 && would_hide_neighbours(data, size))))
        reason = REASON_FAILED;
    if (reason == REASON_NONE) {
        reason = try_wrap(data, size, dmabuf, dmabuf_offset, grant, region);
        // Now that the limit is known, idle buffers can make way.
        if (reason == REASON_MEMLOCK)
            reason = try_wrap(data, size, dmabuf, dmabuf_offset, grant, region);
    }
    if (reason != REASON_NONE && dmabuf >= 0)
        close(dmabuf);
    return reason;
}

void region_unwrap(struct region *region)
{
    if (!region || region_inherited(region))
        return;
    int dmabuf = region->dmabuf;
    region_free(region);
    if (dmabuf >= 0)
        close(dmabuf);
}

static void fill_ticket(struct ticket *ticket, const struct key *key)
{
    struct gate *gate = key->gate;
    ticket->rkey = key->mr->rkey;
    memcpy(ticket->gid, gate->transport == TRANSPORT_DC ? &gate->gid.bytes : &gate->listen_address, sizeof ticket->gid);
    ticket->lid = gate->lid;
    ticket->target = gate->target_number;
    ticket->port = gate->listen_port;
    ticket->rail = gate->rail;
    ticket->gate = gate;
    ticket->key_generation = key->generation;
}

enum reason ticket_open(struct ticket *ticket, struct region *region, size_t offset, size_t length)
{
    *ticket = (struct ticket){0};
    if (region_inherited(region) || offset > region->size || length > region->size - offset)
        return REASON_FAILED;
    pthread_mutex_lock(&region->mutex);
    struct key *key;
    enum reason reason = keys_provide(region, true, &key);
    if (reason == REASON_NONE) {
        key->tickets++;
        *ticket = (struct ticket){.address = (uintptr_t)region->data + offset, .length = length, .region = region};
        fill_ticket(ticket, key);
    }
    pthread_mutex_unlock(&region->mutex);
    return reason;
}

bool ticket_revoked(const struct ticket *ticket)
{
    struct region *region = ticket->region;
    if (!region)
        return false;
    if (region_inherited(region))
        return true;
    pthread_mutex_lock(&region->mutex);
    bool revoked = ticket->gate->retired || !keys_find(region, ticket->key_generation);
    pthread_mutex_unlock(&region->mutex);
    return revoked;
}

void ticket_close(struct ticket *ticket, enum ticket_outcome outcome)
{
    struct region *region = ticket->region;
    ticket->region = NULL;
    if (!region || region_inherited(region))
        return;
    pthread_mutex_lock(&region->mutex);
    struct key *key = keys_find(region, ticket->key_generation);
    if (outcome == TICKET_FAILED && (!key || ticket->gate->retired))
        outcome = TICKET_UNCONFIRMED; // we cut it off ourselves
    if (key && outcome == TICKET_CONFIRMED)
        key->tickets--;
    else if (key)
        keys_revoke(region, key);
    struct peer *peer = region->grant.peer;
    pthread_mutex_unlock(&region->mutex);
    peer_finish(peer, ticket->gate, outcome);
}
