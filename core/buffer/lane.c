#include "core/buffer/lane.h"

#include "core/base/process.h"

#include <stdlib.h>
#include <utlist.h>

// Slots of a MiB stay in the CPU's cache and still keep the bus busy. Transfers beyond the kept lanes get narrow ones,
// so that a thousand at once do not pin gigabytes.
#define WIDE_SLOT MIB
#define NARROW_SLOT (32 * KIB)
enum { MOST_WIDE_LANES = 32 };

static struct {
    struct lane *idle;
    unsigned wide; // idle or taken
    unsigned epoch;
} lanes;

// Destroying or resetting a context frees all that a lane holds, and the next context may get the same handle.
static bool outlived_its_context(const struct cuda *cuda, const struct lane *lane)
{
    return gpu_allocation_id(cuda, lane->slots[0].bytes) != lane->pinned_id;
}

static struct lane *take_idle(const struct gpu_memory *gpu)
{
    if (lanes.epoch != process_epoch()) {
        lanes.idle = NULL;
        lanes.wide = 0;
        lanes.epoch = process_epoch();
    }
    for (struct lane **link = &lanes.idle, *lane; (lane = *link);) {
        if (outlived_its_context(gpu->cuda, lane)) {
            *link = lane->next;
            lanes.wide--;
            free(lane);
        } else if (lane->context == gpu->context) {
            *link = lane->next;
            return lane;
        } else {
            link = &lane->next;
        }
    }
    return NULL;
}

static bool build(struct gpu_memory *gpu, struct lane *lane)
{
    const struct cuda *cuda = gpu->cuda;
    void *pinned;
    if (!gpu_check(gpu, cuda->cuMemHostAlloc(&pinned, LANE_SLOTS * lane->slot_size, CU_MEMHOSTALLOC_DEVICEMAP),
                   "allocate pinned staging buffers"))
        return false;
    lane->pinned_id = gpu_allocation_id(cuda, pinned);
    for (size_t i = 0; i < LANE_SLOTS; i++) {
        lane->slots[i].bytes = (char *)pinned + i * lane->slot_size;
        if (!gpu_check(gpu, cuda->cuEventCreate(&lane->slots[i].copied, CU_EVENT_DISABLE_TIMING), "create an event"))
            return false;
    }
    return gpu_check(gpu, cuda->cuStreamCreate(&lane->stream, CU_STREAM_NON_BLOCKING), "create a stream");
}

static void destroy(const struct cuda *cuda, struct lane *lane)
{
    if (lane->stream) {
        cuda->cuStreamSynchronize(lane->stream);
        cuda->cuStreamDestroy_v2(lane->stream);
    }
    if (lane->module)
        cuda->cuModuleUnload(lane->module);
    for (size_t i = 0; i < LANE_SLOTS; i++)
        if (lane->slots[i].copied)
            cuda->cuEventDestroy_v2(lane->slots[i].copied);
    if (lane->slots[0].bytes)
        cuda->cuMemFreeHost(lane->slots[0].bytes);
    free(lane);
}

bool lane_take(struct gpu_memory *gpu)
{
    if (gpu->lane)
        return true;
    lock_take(LOCK_GPU);
    struct lane *kept = take_idle(gpu);
    gpu->lane = kept ? kept : calloc(1, sizeof *gpu->lane);
    bool wide = !kept && gpu->lane && lanes.wide < MOST_WIDE_LANES;
    lanes.wide += wide;
    lock_drop(LOCK_GPU);
    if (kept)
        return true;
    if (!gpu->lane)
        return memory_fail(&gpu->memory, "no memory was left for staging the GPU buffer");
    gpu->lane->context = gpu->context;
    gpu->lane->slot_size = wide ? WIDE_SLOT : NARROW_SLOT;
    return build(gpu, gpu->lane);
}

void lane_give(struct gpu_memory *gpu)
{
    struct lane *lane = gpu->lane;
    gpu->lane = NULL;
    bool wide = lane->slot_size == WIDE_SLOT, keep = wide && lane->pinned_id != 0 && !gpu->memory.error[0];
    lock_take(LOCK_GPU);
    if (keep)
        LL_PREPEND(lanes.idle, lane);
    else
        lanes.wide -= wide;
    lock_drop(LOCK_GPU);
    if (!keep)
        destroy(gpu->cuda, lane);
}
