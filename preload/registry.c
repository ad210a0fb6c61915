#include <stdint.h>
#define HASH_FUNCTION(key, length, hash) \
    ((hash) = (unsigned)(((uintptr_t) * (void *const *)(key)*0x9e3779b97f4a7c15) >> 32))

#include "core/base/process.h"
#include "preload/registry.h"

struct table {
    struct registration *entries;
    struct registration anchor; // keeps uthash from freeing its buckets whenever the last handle goes
};
static struct table tables[REGISTRY_COUNT];

atomic_ulong registry_changes[REGISTRY_COUNT];
__thread struct registry_answer registry_answers[REGISTRY_COUNT];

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
    registry_answers[registry] =
        (struct registry_answer){registration->key, added ? registration : NULL, ++registry_changes[registry]};
    lock_drop(LOCK_HANDLES);
    return added;
}

void registry_remove(enum registry registry, struct registration *registration)
{
    struct table *table = &tables[registry];
    lock_take(LOCK_HANDLES);
    HASH_DEL(table->entries, registration);
    // The allocator is likely to hand out this address next.
    registry_answers[registry] = (struct registry_answer){registration->key, NULL, ++registry_changes[registry]};
    lock_drop(LOCK_HANDLES);
}

void *registry_look_up(enum registry registry, const void *key)
{
    struct table *table = &tables[registry];
    struct registration *found = NULL;
    lock_take(LOCK_HANDLES);
    if (key)
        HASH_FIND_PTR(table->entries, &key, found);
    registry_answers[registry] = (struct registry_answer){key, found, registry_changes[registry]};
    lock_drop(LOCK_HANDLES);
    return found;
}
