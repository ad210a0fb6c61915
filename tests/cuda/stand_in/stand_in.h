// What the files of the libcuda stand-in share. Everything runs under one lock.
#pragma once

#include "tests/cuda/include/cuda.h"

#include <stdint.h>

enum { DEVICE_COUNT = 2 };

// Opens every entry point: takes the lock until it returns, logs the call, and fails it if CUDA is not initialised or
// a test has asked for that.
#define CALL                                                                    \
    __attribute__((cleanup(call_end))) CUresult refusal = call_begin(__func__); \
    if (refusal)                                                                \
    return refusal
CUresult call_begin(const char *name);
void call_end(const CUresult *unused);
// A caller that breaks a rule is ended on the spot, so that no fallback can hide it.
#define rule(kept, text) ((kept) ? (void)0 : rule_broken(text))
_Noreturn void rule_broken(const char *text);
// Zeroed.
void *allocate(size_t size);

struct CUctx_st {
    CUdevice device;
    bool live;
    unsigned retained;
    struct CUstream_st *streams;
    unsigned resets; // tells its objects from those of an earlier context with the same handle
};
// The thread must have one.
CUcontext current_context(void);

// Streams, events and modules.
struct owner {
    CUcontext context;
    unsigned resets;
};
struct owner owner_now(void);
void check_owner(struct owner owner);

// Where the stand-in keeps the bytes at an address, or NULL for pageable host memory. A range that begins in CUDA's
// memory must lie wholly in memory that the current context may use.
char *memory_bytes(CUdeviceptr address, size_t length);
void memory_free_context(CUcontext context);

// Nothing that is queued happens before someone waits for it. Copies `size` bytes of `argument`.
void stream_queue(CUstream stream, void (*run)(void *), const void *argument, size_t size);
void streams_finish(CUcontext context);
void streams_forget(CUcontext context);
