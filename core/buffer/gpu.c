#include "core/buffer/gpu.h"

#include "core/base/process.h"
#include "core/buffer/buffer.h"

#include <errno.h>

// As the driver spells them. It leaves zeroes for an address that it does not know.
struct attributes {
    CUcontext context;
    unsigned type, managed;
    int ordinal;
    unsigned long long id;
    CUdeviceptr start;
    size_t size;
};

// Needs no context. Fails where the program has not initialised CUDA, and in a forked child.
static CUresult get_attributes(const struct cuda *cuda, CUdeviceptr address, struct attributes *found)
{
    unsigned names[] = {CU_POINTER_ATTRIBUTE_CONTEXT,    CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                        CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                        CU_POINTER_ATTRIBUTE_BUFFER_ID,  CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {(void *)&found->context, &found->type, &found->managed, &found->ordinal, &found->id,
                      &found->start,           &found->size};
    *found = (struct attributes){0};
    return cuda->cuPointerGetAttributes(sizeof names / sizeof *names, names, values, address);
}

bool address_is_on_device(const void *address)
{
    // The lock also keeps a fork from copying the loader's own lock while we hold it.
    lock_take(LOCK_GPU);
    bool loaded = cuda_is_loaded();
    lock_drop(LOCK_GPU);
    if (!loaded || !address)
        return false;

    int saved = errno;
    const struct cuda *cuda = cuda_load();
    struct attributes found;
    bool on_device = cuda && get_attributes(cuda, gpu_address(address), &found) == CUDA_SUCCESS &&
                     (found.type == CU_MEMORYTYPE_DEVICE || found.managed);
    errno = saved;
    return on_device;
}

uint64_t gpu_allocation_id(const struct cuda *cuda, const void *bytes)
{
    struct attributes found;
    return get_attributes(cuda, gpu_address(bytes), &found) == CUDA_SUCCESS ? found.id : 0;
}

const char *gpu_result_name(const struct cuda *cuda, CUresult result)
{
    const char *name = NULL;
    return cuda->cuGetErrorName(result, &name) == CUDA_SUCCESS && name ? name : "an unknown error";
}

bool gpu_check(struct gpu_memory *gpu, CUresult result, const char *what)
{
    return result == CUDA_SUCCESS ||
           memory_fail(&gpu->memory, "CUDA could not %s: %s", what, gpu_result_name(gpu->cuda, result));
}

bool gpu_enter(struct gpu_memory *gpu)
{
    if (gpu->epoch != process_epoch())
        return memory_fail(&gpu->memory, "a forked child cannot use its parent's GPU memory");
    return gpu_check(gpu, gpu->cuda->cuCtxPushCurrent_v2(gpu->context), "enter the buffer's context");
}

bool gpu_leave(struct gpu_memory *gpu, bool outcome)
{
    CUcontext left;
    gpu->cuda->cuCtxPopCurrent_v2(&left);
    return outcome;
}

// Waits in the thread's current context.
static bool await_program(struct gpu_memory *gpu)
{
    return gpu_check(gpu, gpu->cuda->cuCtxSynchronize(), "finish the program's earlier work");
}

// The thread's own context, if it is on the memory's GPU.
static CUcontext context_at_hand(const struct gpu_memory *gpu)
{
    CUcontext context = NULL;
    CUdevice device;
    bool fits = gpu->cuda->cuCtxGetCurrent(&context) == CUDA_SUCCESS && context &&
                gpu->cuda->cuCtxGetDevice(&device) == CUDA_SUCCESS && device == gpu->device;
    return fits ? context : NULL;
}

// Memory from a pool or from cuMemMap belongs to a GPU and to no context. Starting the primary context takes a fraction
// of a second and hundreds of megabytes, so where the program does without it, its own context is better.
static bool borrow_context(struct gpu_memory *gpu, CUcontext at_hand)
{
    unsigned flags;
    int active = 0;
    if (at_hand && gpu->cuda->cuDevicePrimaryCtxGetState(gpu->device, &flags, &active) == CUDA_SUCCESS && !active) {
        gpu->context = at_hand;
        return true;
    }
    gpu->holds_primary = gpu_check(gpu, gpu->cuda->cuDevicePrimaryCtxRetain(&gpu->context, gpu->device),
                                   "open the GPU's primary context");
    return gpu->holds_primary;
}

// A range from cuMemAddressReserve can hold several mappings, and holes, so this walks them all.
static bool check_bounds(struct gpu_memory *gpu, const struct attributes *first)
{
    struct memory *memory = &gpu->memory;
    CUdeviceptr start = gpu_address(memory->data), at = start;
    while (at - start < memory->size && (at == start || at - first->start < first->size)) {
        struct attributes found;
        CUdeviceptr base;
        size_t size;
        if (gpu->cuda->cuMemGetAddressRange_v2(&base, &size, at) != CUDA_SUCCESS || base + size <= at ||
            get_attributes(gpu->cuda, at, &found) != CUDA_SUCCESS)
            break;
        // Ids only grow, so the sum changes when any mapping does.
        memory->allocation += found.id;
        at = base + size;
    }
    return at - start >= memory->size ||
           memory_fail(memory, "the buffer has %zu bytes, but its GPU allocation ends after %llu", memory->size,
                       at - start);
}

bool gpu_attach(struct gpu_memory *gpu)
{
    struct attributes found;
    if (!gpu_check(gpu, get_attributes(gpu->cuda, gpu_address(gpu->memory.data), &found), "describe the buffer") ||
        !gpu_check(gpu, gpu->cuda->cuDeviceGet(&gpu->device, found.ordinal), "find the buffer's GPU"))
        return false;
    gpu->ordinal = found.ordinal;
    gpu->managed = found.managed;
    gpu->context = found.context;

    CUcontext at_hand = context_at_hand(gpu);
    if (!gpu->context && !borrow_context(gpu, at_hand))
        return false;
    if (at_hand && at_hand != gpu->context && !await_program(gpu))
        return false;
    return gpu_enter(gpu) && gpu_leave(gpu, await_program(gpu) && check_bounds(gpu, &found));
}

void gpu_detach(struct gpu_memory *gpu)
{
    if (gpu->holds_primary && gpu->epoch == process_epoch())
        gpu->cuda->cuDevicePrimaryCtxRelease_v2(gpu->device);
}
