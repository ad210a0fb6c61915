// Finds our state for one of libcurl's handles.
#pragma once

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
void *registry_find(enum registry registry, const void *key);
