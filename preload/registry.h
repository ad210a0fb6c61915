// Finds our state for one of libcurl's handles.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <uthash.h>

enum registry { REGISTRY_EASY, REGISTRY_MULTI, REGISTRY_COUNT };

// The first member of what is registered.
struct registration {
    void *key;
    UT_hash_handle hh;
};

bool registry_add(enum registry registry, struct registration *registration);
void registry_remove(enum registry registry, struct registration *registration);
void *registry_look_up(enum registry registry, const void *key);

// A program sets many options on one handle in a row, so each thread keeps its last answer until a table changes.
struct registry_answer {
    const void *key;
    struct registration *found;
    unsigned long changes;
};
extern __thread struct registry_answer registry_answers[REGISTRY_COUNT];
extern atomic_ulong registry_changes[REGISTRY_COUNT] __attribute__((visibility("hidden")));

static inline void *registry_find(enum registry registry, const void *key)
{
    const struct registry_answer *last = &registry_answers[registry];
    unsigned long changes = atomic_load_explicit(&registry_changes[registry], memory_order_acquire);
    if (changes == 0)
        return NULL;
    return last->key == key && last->changes == changes ? last->found : registry_look_up(registry, key);
}
