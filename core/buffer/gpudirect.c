#include "core/buffer/gpudirect.h"

#include "core/base/log.h"
#include "core/buffer/registration.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

// Both are indexed modulo their size. A collision costs one more attempt, or makes another GPU stage.
enum { GPU_COUNT = 256, REFUSAL_COUNT = 64 };
static atomic_bool given_up[GPU_COUNT];
// A buffer that is named for one transfer cannot remember for itself.
static struct refusal {
    uint64_t allocation;
    micros until;
} refusals[REFUSAL_COUNT];

bool gpudirect_worth_trying(const struct gpu_memory *gpu)
{
    lock_take(LOCK_GPU);
    struct refusal refusal = refusals[gpu->memory.allocation % REFUSAL_COUNT];
    lock_drop(LOCK_GPU);
    bool refused = refusal.allocation == gpu->memory.allocation && clock_now() < refusal.until;
    return !gpu->managed && !refused && !atomic_load(&given_up[gpu->ordinal % GPU_COUNT]);
}

void gpudirect_give_up(const struct gpu_memory *gpu)
{
    if (!atomic_exchange(&given_up[gpu->ordinal % GPU_COUNT], true))
        log_message(LOG_WARNING,
                    "RDMA fails on the memory of GPU %d but works on host memory, so its transfers are staged from now "
                    "on. PCIe ACS or the IOMMU usually causes this: turn ACS off between the card and the GPU, and put "
                    "the IOMMU in pass-through mode",
                    gpu->ordinal);
}

// The driver exports whole pages; the key still covers the buffer alone.
static enum reason wrap_dmabuf(struct gpu_memory *gpu, const struct grant *grant, struct region **region)
{
    const struct memory *memory = &gpu->memory;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = gpu_address(memory->data) % page;
    int dmabuf = -1;
    if (!gpu->cuda->cuMemGetHandleForAddressRange ||
        gpu->cuda->cuMemGetHandleForAddressRange(&dmabuf, gpu_address(memory->data) - lead,
                                                 roundup(lead + memory->size, page),
                                                 CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0) != CUDA_SUCCESS ||
        (dmabuf = descriptor_move_high(dmabuf)) < 0)
        return REASON_NO_DEVICE;
    return region_wrap(memory->data, memory->size, dmabuf, lead, grant, region);
}

static enum reason wrap_peer_memory(struct gpu_memory *gpu, const struct grant *grant, struct region **region)
{
    // Without this a cuMemcpy may return before a card can see its bytes. Memory from cuMemMap has no such attribute;
    // there, the wait at the start of each transfer does the job.
    const unsigned synchronous = 1;
    gpu->cuda->cuPointerSetAttribute(&synchronous, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, gpu_address(gpu->memory.data));
    return region_wrap(gpu->memory.data, gpu->memory.size, PEER_MEMORY, 0, grant, region);
}

enum reason gpudirect_wrap(struct gpu_memory *gpu, const struct grant *grant, struct region **region)
{
    if (wrap_dmabuf(gpu, grant, region) == REASON_NONE || wrap_peer_memory(gpu, grant, region) == REASON_NONE)
        return REASON_NONE;
    lock_take(LOCK_GPU);
    refusals[gpu->memory.allocation % REFUSAL_COUNT] =
        (struct refusal){gpu->memory.allocation, clock_now() + REGISTRATION_RETRY};
    lock_drop(LOCK_GPU);
    return REASON_NO_DEVICE;
}

bool gpudirect_flush(struct gpu_memory *gpu)
{
    if (!gpu->card_may_write || !gpu->cuda->cuFlushGPUDirectRDMAWrites)
        return true;
    CUresult result = gpu->cuda->cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                                            CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES);
    // Without that call, work that the CPU submits after the server's reply is ordered behind the card's writes.
    return result == CUDA_ERROR_NOT_SUPPORTED || gpu_check(gpu, result, "flush the card's writes");
}
