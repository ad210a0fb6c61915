#include <stdint.h>
#define HASH_FUNCTION(key, length, hash) \
    ((hash) = (unsigned)(((uintptr_t) * (void *const *)(key)*0x9e3779b97f4a7c15) >> 32))

#include "core/base/process.h"
#include "preload/registry.h"

#include <stdatomic.h>

struct table {
    struct registration *entries;
    struct registration anchor; // keeps uthash from freeing its buckets whenever the last handle goes
    atomic_ulong changes;
};
static struct table tables[REGISTRY_COUNT];

// A program sets many options on one handle in a row, so each thread keeps its last answer until a table changes.
static __thread struct recent {
    const void *key;
    struct registration *found;
    unsigned long changes;
} recents[REGISTRY_COUNT];

static bool insert(struct table *table, struct registration *registration)
{
    HASH_ADD_PTR(table->entries, key, registration);
    return registration->hh.tbl;
}

bool registry_add(enum registry registry, struct registration *registration)
{
    struct table *table = &tables[registry];
    lock_take(LOCK_HANDLES);
    bool added = (table->entries || insert(table, &table->anchor)) && insert(table, registration);
    recents[registry] = (struct recent){registration->key, added ? registration : NULL, ++table->changes};
    lock_drop(LOCK_HANDLES);
    return added;
}

void registry_remove(enum registry registry, struct registration *registration)
{
    struct table *table = &tables[registry];
    lock_take(LOCK_HANDLES);
    HASH_DEL(table->entries, registration);
    // The allocator is likely to hand out this address next.
    recents[registry] = (struct recent){registration->key, NULL, ++table->changes};
    lock_drop(LOCK_HANDLES);
}

__attribute__((noinline)) static void *look_up(enum registry registry, const void *key)
{
    struct table *table = &tables[registry];
    struct registration *found = NULL;
    lock_take(LOCK_HANDLES);
    if (key)
        HASH_FIND_PTR(table->entries, &key, found);
    recents[registry] = (struct recent){key, found, table->changes};
    lock_drop(LOCK_HANDLES);
    return found;
}

void *registry_find(enum registry registry, const void *key)
{
    const struct recent *recent = &recents[registry];
    unsigned long changes = atomic_load_explicit(&tables[registry].changes, memory_order_acquire);
    if (recent->key == key && recent->changes == changes)
        return recent->found;
    return changes ? look_up(registry, key) : NULL;
}
