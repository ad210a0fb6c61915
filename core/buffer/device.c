// Memory that the CPU must keep off. Each call enters the memory's context and leaves the thread's as it was.
#include "core/base/process.h"
#include "core/buffer/gpu_crc.h"
#include "core/buffer/gpudirect.h"
#include "core/buffer/staging.h"

#include <stdlib.h>
#include <string.h>

static struct gpu_memory *as_gpu(struct memory *memory)
{
    return (struct gpu_memory *)memory;
}

static bool read_staged(struct gpu_memory *gpu, size_t offset, char *into, size_t length)
{
    for (size_t done = 0, step; done < length; done += step) {
        step = length - done;
        const char *bytes = staging_peek(gpu, offset + done, &step);
        if (!bytes)
            return false;
        memcpy(into + done, bytes, step);
    }
    return true;
}

static bool device_read(struct memory *memory, size_t offset, void *into, size_t length)
{
    struct gpu_memory *gpu = as_gpu(memory);
    return gpu_enter(gpu) && gpu_leave(gpu, lane_take(gpu) && read_staged(gpu, offset, into, length));
}

static bool device_write(struct memory *memory, size_t offset, const void *from, size_t length)
{
    struct gpu_memory *gpu = as_gpu(memory);
    return gpu_enter(gpu) && gpu_leave(gpu, lane_take(gpu) && staging_write(gpu, offset, from, length));
}

static bool device_flush(struct memory *memory)
{
    struct gpu_memory *gpu = as_gpu(memory);
    return gpu_enter(gpu) && gpu_leave(gpu, gpudirect_flush(gpu) && (!gpu->lane || staging_settle(gpu)));
}

static bool device_crc(struct memory *memory, enum crc_kind kind, size_t offset, size_t length, uint64_t *crc)
{
    struct gpu_memory *gpu = as_gpu(memory);
    return gpu_enter(gpu) && gpu_leave(gpu, lane_take(gpu) && gpu_crc(gpu, kind, offset, length, crc));
}

static bool device_gather(struct memory *memory, struct comb comb, uint64_t *words)
{
    struct gpu_memory *gpu = as_gpu(memory);
    return gpu_enter(gpu) && gpu_leave(gpu, gpudirect_flush(gpu) && lane_take(gpu) && staging_gather(gpu, comb, words));
}

static bool device_scatter(struct memory *memory, struct comb comb, const uint64_t *words)
{
    struct gpu_memory *gpu = as_gpu(memory);
    return gpu_enter(gpu) && gpu_leave(gpu, lane_take(gpu) && staging_scatter(gpu, comb, words));
}

static bool device_expose(struct memory *memory, const struct grant *grant)
{
    struct gpu_memory *gpu = as_gpu(memory);
    if (!gpudirect_worth_trying(gpu))
        return false;
    gpu->card_may_write |= grant->remote_write;
    return true;
}

static enum reason device_wrap(struct memory *memory, const struct grant *grant, struct region **region)
{
    struct gpu_memory *gpu = as_gpu(memory);
    if (!gpu_enter(gpu))
        return REASON_FAILED;
    enum reason reason = gpudirect_wrap(gpu, grant, region);
    gpu->card_may_write &= reason == REASON_NONE;
    gpu_leave(gpu, true);
    return reason;
}

static void device_region_failed(struct memory *memory)
{
    gpudirect_give_up(as_gpu(memory));
}

static void device_close(struct memory *memory)
{
    struct gpu_memory *gpu = as_gpu(memory);
    if (gpu->lane && gpu_enter(gpu)) {
        if (!memory->error[0])
            staging_settle(gpu);
        lane_give(gpu);
        gpu_leave(gpu, true);
    }
    free(gpu->lane); // of a parent process, or of a context that is gone
    gpu_detach(gpu);
    free(gpu);
}

static const struct memory_kind device_kind = {
    .read = device_read,
    .write = device_write,
    .flush = device_flush,
    .crc = device_crc,
    .gather = device_gather,
    .scatter = device_scatter,
    .expose = device_expose,
    .wrap = device_wrap,
    .region_failed = device_region_failed,
    .close = device_close,
};

struct memory *device_memory_open(char *data, size_t size)
{
    struct gpu_memory *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return NULL;
    gpu->memory.kind = &device_kind;
    gpu->memory.data = data;
    gpu->memory.size = size;
    gpu->cuda = cuda_load();
    gpu->epoch = process_epoch();
    gpu_attach(gpu);
    return &gpu->memory;
}
