// A stream and a ring of pinned host buffers in one context. One transfer has it at a time, and it is then kept for
// the next, since pinning costs more than many copies.
#pragma once

#include "core/buffer/gpu.h"

enum { LANE_SLOTS = 4 };

struct slot {
    char *bytes;
    CUevent copied;
    bool in_flight;
    size_t offset, length; // the part of the program's buffer that it holds
};

struct lane {
    CUcontext context;
    CUstream stream;
    struct slot slots[LANE_SLOTS];
    size_t slot_size;

    enum { LANE_IDLE, LANE_READING, LANE_WRITING } mode;
    unsigned head;     // the slot that the CPU is filling or emptying
    size_t read_ahead; // where the next copy from the GPU begins

    CUmodule module;
    CUfunction crc_kernel;
    bool crc_kernel_tried;

    uint64_t pinned_id;
    struct lane *next;
};

// Both need the memory's context to be current. Gives the transfer a lane unless it has one.
bool lane_take(struct gpu_memory *gpu);
// Nothing may be in flight unless the transfer has failed.
void lane_give(struct gpu_memory *gpu);
