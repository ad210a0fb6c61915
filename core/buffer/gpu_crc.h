// The CRC of GPU memory.
#pragma once

#include "core/buffer/gpu.h"

// On the GPU where its driver can compile our kernel, else on the CPU through the staging buffers. The transfer must
// have a lane, and its context be current.
bool gpu_crc(struct gpu_memory *gpu, enum crc_kind kind, size_t offset, size_t length, uint64_t *crc);
