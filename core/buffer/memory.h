// One transfer's way into one kind of memory.
#pragma once

#include "core/checksum/crc.h"
#include "core/fabric/region.h"

// Each kind embeds this first in its own state.
struct memory {
    const struct memory_kind *kind;
    char *data;
    size_t size;
    uint64_t allocation; // changes when other memory comes to lie at this address, where that can be known
    char error[200];     // empty until a call has failed
};

// Words of 8 bytes, `stride` bytes apart.
struct comb {
    size_t offset, stride, count;
};

// Ranges are in bounds and not empty, and nothing but `close` is called after a failure.
struct memory_kind {
    bool (*read)(struct memory *memory, size_t offset, void *into, size_t length);
    bool (*write)(struct memory *memory, size_t offset, const void *from, size_t length);
    bool (*flush)(struct memory *memory);
    bool (*crc)(struct memory *memory, enum crc_kind kind, size_t offset, size_t length, uint64_t *crc);
    bool (*gather)(struct memory *memory, struct comb comb, uint64_t *words);
    bool (*scatter)(struct memory *memory, struct comb comb, const uint64_t *words);
    // Makes the memory ready for a card. False if a card should not be offered it.
    bool (*expose)(struct memory *memory, const struct grant *grant);
    enum reason (*wrap)(struct memory *memory, const struct grant *grant, struct region **region);
    void (*region_failed)(struct memory *memory);
    void (*close)(struct memory *memory);
};

// Keeps the first message. Returns false.
bool memory_fail(struct memory *memory, const char *format, ...) __attribute__((format(printf, 2, 3)));

// NULL without memory. Memory that cannot be used has its error set.
struct memory *device_memory_open(char *data, size_t size);
struct memory *host_memory_open(char *data, size_t size);
