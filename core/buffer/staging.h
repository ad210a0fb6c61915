// Copies between the host and GPU memory through a lane. The transfer must have one, and its context be current.
#pragma once

#include "core/buffer/lane.h"

// Returns once the bytes are in a slot; the GPU fetches full slots while the caller goes on.
bool staging_write(struct gpu_memory *gpu, size_t offset, const char *from, size_t length);
// Lends the host's copy of the bytes at `offset` until the next call, and shortens `*length` to what one slot holds.
// The bytes after them are already on their way. NULL on failure.
const char *staging_peek(struct gpu_memory *gpu, size_t offset, size_t *length);
// Lands every write and forgets what was read ahead, which leaves the slots free.
bool staging_settle(struct gpu_memory *gpu);

bool staging_gather(struct gpu_memory *gpu, struct comb comb, uint64_t *words);
bool staging_scatter(struct gpu_memory *gpu, struct comb comb, const uint64_t *words);
