// Opening GPU memory to an RDMA card.
#pragma once

#include "core/buffer/gpu.h"

// False for memory that no card can reach, or that has lately refused to be registered.
bool gpudirect_worth_trying(const struct gpu_memory *gpu);
// Transfers to this GPU register and then fail: try it no more.
void gpudirect_give_up(const struct gpu_memory *gpu);

// These two need the memory's context to be current. By dma-buf, else by peer memory.
enum reason gpudirect_wrap(struct gpu_memory *gpu, const struct grant *grant, struct region **region);
// Makes what a card has written visible to later work on the GPU.
bool gpudirect_flush(struct gpu_memory *gpu);
