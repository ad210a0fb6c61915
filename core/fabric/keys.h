// The inside of a region: its registrations. The caller holds the region's mutex, or is its only user.
#pragma once

#include "core/fabric/peer.h"

enum { MAX_KEYS = 8 };

struct key {
    struct ibv_mr *mr;
    struct gate *gate;
    unsigned generation;
    unsigned tickets;
};

// Its maker charges its size to the budget, which pays for one key. Each further key is charged here.
struct region {
    char *data;
    size_t size;
    bool pooled;
    int dmabuf;
    uint64_t dmabuf_offset;
    unsigned epoch;
    struct grant grant;

    pthread_mutex_t mutex;
    struct key keys[MAX_KEYS];
    size_t key_count;
    unsigned generation;
    rail_set refused; // rails that cannot register this memory
    bool condemned;   // a key could not be revoked

    micros idle_since; // these are the pool's
    struct region *prev, *next;
};

// NULL without memory.
struct region *region_new(void *data, size_t size, const struct grant *grant);
// Revokes the keys, refunds the budget and frees the struct. False if a key survives, so the memory must be left be.
bool region_free(struct region *region);

// Finds or makes a key on the rail that is next in turn. With `for_ticket`, peer_finish must follow.
enum reason keys_provide(struct region *region, bool for_ticket, struct key **key);
// NULL once it has been revoked.
struct key *keys_find(struct region *region, unsigned generation);
void keys_revoke(struct region *region, struct key *key);
void keys_revoke_all(struct region *region);
