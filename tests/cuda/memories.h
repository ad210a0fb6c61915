// Each kind of memory that a program can name, on whichever libcuda.so.1 the loader finds. Any failure ends the
// program.
#pragma once

#include "tests/cuda/include/cuda.h"

#include <stdint.h>

enum memory_type { HOST, PINNED, DEVICE, MANAGED, POOLED, MAPPED, MEMORY_TYPE_COUNT };
extern const char *const memory_type_names[MEMORY_TYPE_COUNT];

struct driver {
    CUDA_FUNCTIONS(CUDA_MEMBER)
    CUDA_PROGRAM_FUNCTIONS(CUDA_MEMBER)
};
// Loads and initialises it at the first call.
const struct driver *driver(void);
#define CU(function, ...) driver_check(driver()->function(__VA_ARGS__), #function)
void driver_check(CUresult result, const char *function);
bool driver_is_stand_in(void);

// Makes a GPU's primary context the thread's current one. Counts from the last GPU if negative.
CUcontext context_use_primary(int ordinal);
CUcontext context_now(void);

// Any but HOST comes from the current context. MAPPED is made of 2 MiB mappings and followed by a hole.
char *memory_new(enum memory_type type, size_t size);
// MAPPED stays.
void memory_free(enum memory_type type, char *data);
// To or from memory of that type. CUDA's needs its context to be current.
void memory_copy(enum memory_type type, void *into, const void *from, size_t length);
// Queues a fill on a stream of its own, where it will not have run for a while.
void memory_fill_later(char *data, unsigned char value, size_t length);

// Bytes that depend on the seed and on their position alone.
void pattern_fill(char *bytes, size_t length, uint64_t seed, uint64_t position);
