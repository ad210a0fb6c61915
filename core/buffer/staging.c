#include "core/buffer/staging.h"

#include <string.h>
#include <sys/param.h>

static const char copy_in[] = "copy to the GPU buffer", copy_out[] = "copy from the GPU buffer";

static const char *activity(const struct lane *lane)
{
    return lane->mode == LANE_WRITING ? copy_in : copy_out;
}

// Starts the head slot's copy and turns to the next slot.
static bool launch_head(struct gpu_memory *gpu)
{
    struct lane *lane = gpu->lane;
    struct slot *slot = &lane->slots[lane->head];
    lane->head = (lane->head + 1) % LANE_SLOTS;
    if (slot->length == 0)
        return true;
    CUdeviceptr host = gpu_address(slot->bytes), device = gpu_address(gpu->memory.data) + slot->offset;
    bool writing = lane->mode == LANE_WRITING;
    slot->in_flight = true;
    return gpu_check(
               gpu,
               gpu->cuda->cuMemcpyAsync(writing ? device : host, writing ? host : device, slot->length, lane->stream),
               activity(lane)) &&
           gpu_check(gpu, gpu->cuda->cuEventRecord(slot->copied, lane->stream), activity(lane));
}

static bool await(struct gpu_memory *gpu, struct slot *slot)
{
    if (!slot->in_flight)
        return true;
    slot->in_flight = false;
    if (gpu->lane->mode == LANE_WRITING)
        slot->length = 0;
    return gpu_check(gpu, gpu->cuda->cuEventSynchronize(slot->copied), activity(gpu->lane));
}

bool staging_settle(struct gpu_memory *gpu)
{
    struct lane *lane = gpu->lane;
    if (lane->mode == LANE_WRITING && !lane->slots[lane->head].in_flight && !launch_head(gpu))
        return false;
    for (size_t i = 0; i < LANE_SLOTS; i++) {
        if (!await(gpu, &lane->slots[i]))
            return false;
        lane->slots[i].length = 0;
    }
    lane->mode = LANE_IDLE;
    return true;
}

bool staging_write(struct gpu_memory *gpu, size_t offset, const char *from, size_t length)
{
    struct lane *lane = gpu->lane;
    if (lane->mode == LANE_READING && !staging_settle(gpu))
        return false;
    lane->mode = LANE_WRITING;
    while (length > 0) {
        struct slot *slot = &lane->slots[lane->head];
        if (!await(gpu, slot))
            return false;
        if (slot->length == 0)
            slot->offset = offset;
        bool adjoins = slot->offset + slot->length == offset;
        size_t step = adjoins ? MIN(length, lane->slot_size - slot->length) : 0;
        memcpy(slot->bytes + slot->length, from, step);
        slot->length += step;
        offset += step;
        from += step;
        length -= step;
        if ((!adjoins || slot->length == lane->slot_size) && !launch_head(gpu))
            return false;
    }
    return true;
}

// Reuses the head slot for the first bytes that no slot has asked for yet.
static bool read_ahead(struct gpu_memory *gpu)
{
    struct lane *lane = gpu->lane;
    struct slot *slot = &lane->slots[lane->head];
    slot->offset = lane->read_ahead;
    slot->length = MIN(lane->slot_size, gpu->memory.size - slot->offset);
    lane->read_ahead += slot->length;
    return launch_head(gpu);
}

static bool start_reading(struct gpu_memory *gpu, size_t offset)
{
    if (!staging_settle(gpu))
        return false;
    gpu->lane->mode = LANE_READING;
    gpu->lane->read_ahead = offset;
    for (size_t i = 0; i < LANE_SLOTS; i++)
        if (!read_ahead(gpu))
            return false;
    return true;
}

static bool holds(const struct lane *lane, unsigned index, size_t offset)
{
    const struct slot *slot = &lane->slots[index % LANE_SLOTS];
    return lane->mode == LANE_READING && offset - slot->offset < slot->length;
}

const char *staging_peek(struct gpu_memory *gpu, size_t offset, size_t *length)
{
    struct lane *lane = gpu->lane;
    if (!holds(lane, lane->head, offset) &&
        !(holds(lane, lane->head + 1, offset) ? read_ahead(gpu) : start_reading(gpu, offset)))
        return NULL;
    struct slot *slot = &lane->slots[lane->head];
    *length = MIN(*length, slot->offset + slot->length - offset);
    return await(gpu, slot) ? slot->bytes + (offset - slot->offset) : NULL;
}

// As many of the words as one two-dimensional copy through one slot can take.
static struct comb next_teeth(const struct lane *lane, struct comb comb, size_t done)
{
    bool is_pitch = comb.stride >= sizeof(uint64_t) && comb.stride <= INT32_MAX;
    size_t count = is_pitch ? MIN(comb.count - done, lane->slot_size / sizeof(uint64_t)) : 1;
    return (struct comb){comb.offset + done * comb.stride, is_pitch ? comb.stride : sizeof(uint64_t), count};
}

// Between the comb and the start of the first slot.
static bool copy_teeth(struct gpu_memory *gpu, struct comb teeth, bool writing)
{
    struct lane *lane = gpu->lane;
    CUdeviceptr host = gpu_address(lane->slots[0].bytes), device = gpu_address(gpu->memory.data) + teeth.offset;
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = writing ? host : device,
        .srcPitch = writing ? sizeof(uint64_t) : teeth.stride,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = writing ? device : host,
        .dstPitch = writing ? teeth.stride : sizeof(uint64_t),
        .WidthInBytes = sizeof(uint64_t),
        .Height = teeth.count,
    };
    const char *what = writing ? copy_in : copy_out;
    return gpu_check(gpu, gpu->cuda->cuMemcpy2DAsync_v2(&copy, lane->stream), what) &&
           gpu_check(gpu, gpu->cuda->cuStreamSynchronize(lane->stream), what);
}

bool staging_gather(struct gpu_memory *gpu, struct comb comb, uint64_t *words)
{
    if (!staging_settle(gpu))
        return false;
    for (size_t done = 0; done < comb.count;) {
        struct comb teeth = next_teeth(gpu->lane, comb, done);
        if (!copy_teeth(gpu, teeth, false))
            return false;
        memcpy(words + done, gpu->lane->slots[0].bytes, teeth.count * sizeof *words);
        done += teeth.count;
    }
    return true;
}

bool staging_scatter(struct gpu_memory *gpu, struct comb comb, const uint64_t *words)
{
    if (!staging_settle(gpu))
        return false;
    for (size_t done = 0; done < comb.count;) {
        struct comb teeth = next_teeth(gpu->lane, comb, done);
        memcpy(gpu->lane->slots[0].bytes, words + done, teeth.count * sizeof *words);
        if (!copy_teeth(gpu, teeth, true))
            return false;
        done += teeth.count;
    }
    return true;
}
