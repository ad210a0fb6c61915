// Our own registered buffers: reused, on huge pages, within S3SHUNT_MEMORY, the memlock limit and the cgroup's.
#pragma once

#include "core/fabric/region.h"

// A registered buffer of at least `wanted` bytes or, where a limit rules that out, as many as can be had down to
// `least`. Never waits for another transfer. It holds nothing of another party's.
enum reason pool_take(size_t least, size_t wanted, const struct grant *grant, struct region **region);
// Its tickets must be closed. Takes NULL.
void pool_give(struct region *region);

// Charges someone else's memory to the budget, unmapping idle buffers if that makes room for it.
bool pool_charge(size_t size);
