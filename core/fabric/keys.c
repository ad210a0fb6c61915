#include "core/fabric/keys.h"

#include "core/base/log.h"
#include "core/fabric/budget.h"
#include "core/fabric/rails.h"

#include <stdlib.h>
#include <string.h>

struct region *region_new(void *data, size_t size, const struct grant *grant)
{
    struct region *region = malloc(sizeof *region);
    if (region)
        *region = (struct region){.data = data,
                                  .size = size,
                                  .dmabuf = HOST_MEMORY,
                                  .epoch = process_epoch(),
                                  .grant = *grant,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    return region;
}

bool region_free(struct region *region)
{
    keys_revoke_all(region);
    bool revoked = !region->condemned;
    if (revoked)
        budget_refund(region->size);
    pthread_mutex_destroy(&region->mutex);
    free(region);
    return revoked;
}

// With fork protection on, libibverbs takes a lock of its own to register and to deregister.
static bool begin_call(void)
{
    bool locks = verbs_load()->ibv_is_fork_initialized() == IBV_FORK_ENABLED;
    if (locks)
        rails_call_begin();
    return locks;
}

static void end_call(bool locks)
{
    if (locks)
        rails_call_end();
}

void keys_revoke(struct region *region, struct key *key)
{
    bool locks = begin_call();
    int error = verbs_load()->ibv_dereg_mr(key->mr);
    end_call(locks);
    rails_lock();
    if (error) {
        // The key lives on, but is of no use once nobody can reach its protection domain. It keeps its reference.
        log_message(LOG_WARNING, "%s: cannot revoke a memory key (%s); closing its connections instead",
                    key->gate->rail->setting.name, strerrordesc_np(error));
        region->condemned = true;
        gate_retire(key->gate);
    } else {
        gate_release(key->gate);
    }
    rails_unlock();
    *key = region->keys[--region->key_count];
    if (region->key_count > 0)
        budget_refund(region->size);
}

void keys_revoke_all(struct region *region)
{
    while (region->key_count > 0)
        keys_revoke(region, region->keys);
}

// Revokes the keys of retired gates and, if asked, those that no ticket is using.
static void prune(struct region *region, bool unused_too)
{
    for (size_t i = region->key_count; i-- > 0;)
        if (region->keys[i].gate->retired || (unused_too && region->keys[i].tickets == 0))
            keys_revoke(region, &region->keys[i]);
}

struct key *keys_find(struct region *region, unsigned generation)
{
    for (size_t i = 0; i < region->key_count; i++)
        if (region->keys[i].generation == generation)
            return &region->keys[i];
    return NULL;
}

static int access_rights(const struct region *region)
{
    if (region->grant.remote_write)
        return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    // We fill our own buffers after they are pinned, so their pages must be pinned for writing. Others' may be
    // read-only.
    return IBV_ACCESS_REMOTE_READ | (region->pooled ? IBV_ACCESS_LOCAL_WRITE : 0);
}

static int register_memory(const struct region *region, struct ibv_pd *pd, struct ibv_mr **mr)
{
    const struct verbs *verbs = verbs_load();
    bool locks = begin_call();
    *mr = region->dmabuf < 0 ? verbs->ibv_reg_mr(pd, region->data, region->size, access_rights(region))
                             : verbs->ibv_reg_dmabuf_mr(pd, region->dmabuf_offset, region->size,
                                                        (uintptr_t)region->data, region->dmabuf, access_rights(region));
    int error = *mr ? 0 : last_error();
    end_call(locks);
    return error;
}

static enum reason explain_failure(struct region *region, const struct rail *rail, int error)
{
    // A GPU whose BAR is full gives the same errno.
    if (region->dmabuf == HOST_MEMORY && budget_is_memlock_error(error)) {
        budget_refused();
        return REASON_MEMLOCK;
    }
    log_message(region->pooled ? LOG_WARNING : LOG_INFO, "%s: cannot register memory: %s", rail->setting.name,
                strerrordesc_np(error));
    if (region->pooled)
        peer_blame(region->grant.peer, rail);
    else if (region->key_count > 0)
        region->refused |= rail_bit(rail);
    return REASON_FAILED;
}

static bool can_afford_key(const struct region *region)
{
    // A second key is a luxury, so it must leave room for others.
    return region->key_count < MAX_KEYS && budget_room().bytes / 2 >= (int64_t)region->size;
}

static enum reason add_key(struct region *region, struct gate *gate, struct key **key)
{
    prune(region, region->pooled || !can_afford_key(region));
    if (region->condemned)
        return REASON_FAILED;
    bool extra = region->key_count > 0;
    if (region->key_count == MAX_KEYS || (extra && !budget_charge(region->size)))
        return REASON_MEMORY;
    struct ibv_mr *mr;
    int error = register_memory(region, gate->pd, &mr);
    if (error) {
        enum reason reason = explain_failure(region, gate->rail, error);
        if (extra)
            budget_refund(region->size);
        return reason;
    }
    rails_lock();
    gate->references++;
    rails_unlock();
    *key = &region->keys[region->key_count++];
    **key = (struct key){.mr = mr, .gate = gate, .generation = ++region->generation};
    return REASON_NONE;
}

static struct wish make_wish(const struct region *region, bool for_ticket)
{
    struct wish wish = {.excluded = region->refused, .mobility = MOVE_RARELY, .for_ticket = for_ticket};
    bool in_use = false;
    for (size_t i = 0; i < region->key_count; i++) {
        wish.held |= rail_bit(region->keys[i].gate->rail);
        in_use |= region->keys[i].tickets > 0;
    }
    // A wrapped region keeps a key on each rail, so it pays for a move once, if it can pay at all.
    if (!region->pooled && wish.held)
        wish.mobility = !can_afford_key(region) ? MOVE_IF_FORCED : in_use ? MOVE_FREELY : MOVE_RARELY;
    else if (in_use)
        wish.mobility = MOVE_IF_FORCED;
    return wish;
}

static enum reason key_for_gate(struct region *region, struct gate *gate, struct key **key)
{
    for (*key = region->keys; *key < region->keys + region->key_count; ++*key)
        if ((*key)->gate == gate)
            return REASON_NONE;
    return add_key(region, gate, key);
}

enum reason keys_provide(struct region *region, bool for_ticket, struct key **key)
{
    prune(region, false);
    struct wish wish = make_wish(region, for_ticket);
    enum reason failure = REASON_NONE;
    while (!region->condemned) {
        struct gate *gate;
        enum reason reason = peer_choose(&region->grant, &wish, &gate);
        if (reason != REASON_NONE)
            return failure != REASON_NONE ? failure : reason;
        failure = key_for_gate(region, gate, key);
        // Where memory is short, only a key that exists already can help.
        wish.excluded |= rail_bit(gate->rail) | (failure == REASON_FAILED ? 0 : ~wish.held);
        if (!for_ticket) {
            rails_lock();
            gate_release(gate);
            rails_unlock();
        } else if (failure != REASON_NONE) {
            peer_finish(region->grant.peer, gate, TICKET_UNCONFIRMED);
        }
        if (failure == REASON_NONE)
            return REASON_NONE;
    }
    return REASON_FAILED;
}
