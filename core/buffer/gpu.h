// One transfer's way into GPU memory: what the driver knows about it, and the context in which to work on it.
#pragma once

#include "core/buffer/memory.h"
#include "shims/cuda.h"

struct gpu_memory {
    struct memory memory;
    const struct cuda *cuda;
    unsigned epoch;
    int ordinal;
    CUdevice device;
    CUcontext context;
    bool holds_primary;
    bool managed;
    bool card_may_write;
    struct lane *lane; // taken at the first copy
};

// Finds the context, checks the bounds, and waits for the work that the program has queued there.
bool gpu_attach(struct gpu_memory *gpu);
void gpu_detach(struct gpu_memory *gpu);

// Between these, the memory's context is the thread's current one.
bool gpu_enter(struct gpu_memory *gpu);
// Returns `outcome`.
bool gpu_leave(struct gpu_memory *gpu, bool outcome);

// Turns a failure into the transfer's message, which reads "CUDA could not <what>".
bool gpu_check(struct gpu_memory *gpu, CUresult result, const char *what);
const char *gpu_result_name(const struct cuda *cuda, CUresult result);

// With unified addressing, pinned host memory has such an address too.
static inline CUdeviceptr gpu_address(const void *bytes)
{
    return (uintptr_t)bytes;
}

// A number that no other allocation of this process ever has, or 0 if the driver does not know the address.
uint64_t gpu_allocation_id(const struct cuda *cuda, const void *bytes);
