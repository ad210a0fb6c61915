// Allocations. A device address is mapped without access, and its bytes lie one arena further on.
#include "tests/cuda/stand_in/stand_in.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define ARENA ((size_t)32 << 30)
#define GRANULE ((size_t)2 << 20)

enum kind { DEVICE, MANAGED, PINNED, RESERVED, MAPPED };

struct dmabuf {
    CUdeviceptr start;
    size_t size;
    int memfd;
    struct dmabuf *next;
};

struct allocation {
    enum kind kind;
    CUdeviceptr start;
    size_t size;
    CUdevice device;
    CUcontext context; // none for memory from a pool or from cuMemMap
    unsigned long long id;
    bool synchronous;
    struct dmabuf *dmabufs;
    struct allocation *next;
};

static CUdeviceptr arena;
// Newest first, so a mapping is found before the reservation around it.
static struct allocation *allocations;

static bool on_device(const struct allocation *allocation)
{
    return allocation->kind != MANAGED && allocation->kind != PINNED;
}

static char *storage(const struct allocation *allocation, CUdeviceptr address)
{
    return (char *)(uintptr_t)(address + (on_device(allocation) ? ARENA : 0));
}

static struct allocation *find(CUdeviceptr address, bool reservation)
{
    struct allocation *allocation;
    LL_FOREACH (allocations, allocation)
        if (address - allocation->start < allocation->size && (allocation->kind == RESERVED) == reservation)
            break;
    return allocation;
}

static void map_fresh(void *at, size_t size, int protection)
{
    rule(mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == at,
         "mmap failed");
}

// The lowest gap, so that an address which was freed comes back, as it does from the driver.
static CUdeviceptr place(size_t size)
{
    if (!arena) {
        void *mapping = mmap(NULL, 2 * ARENA + GRANULE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        rule(mapping != MAP_FAILED, "mmap failed");
        arena = roundup((uintptr_t)mapping, GRANULE);
    }
    CUdeviceptr start = arena;
    for (struct allocation *other = allocations; other;) {
        bool overlaps = start < other->start + other->size && other->start < start + size;
        if (overlaps)
            start = roundup(other->start + other->size, GRANULE);
        other = overlaps ? allocations : other->next;
    }
    return size <= arena + ARENA - start ? start : 0;
}

static CUresult add(struct allocation model, CUdeviceptr *address)
{
    static unsigned long long last_id;
    rule(model.size > 0, "the size is zero");
    if (!model.start && !(model.start = place(model.size)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    model.id = ++last_id;
    if (model.kind != RESERVED)
        map_fresh(storage(&model, model.start), model.size, PROT_READ | PROT_WRITE);
    struct allocation *allocation = allocate(sizeof *allocation);
    *allocation = model;
    LL_PREPEND(allocations, allocation);
    *address = model.start;
    return CUDA_SUCCESS;
}

static CUresult add_to_context(enum kind kind, size_t size, CUdeviceptr *address)
{
    CUcontext context = current_context();
    return add((struct allocation){.kind = kind, .size = size, .device = context->device, .context = context}, address);
}

static void release(struct allocation *allocation)
{
    struct dmabuf *dmabuf, *next;
    LL_FOREACH_SAFE (allocation->dmabufs, dmabuf, next) {
        close(dmabuf->memfd);
        free(dmabuf);
    }
    map_fresh(storage(allocation, allocation->start), allocation->size, PROT_NONE);
    LL_DELETE(allocations, allocation);
    free(allocation);
}

static CUresult free_at(CUdeviceptr address, bool pinned)
{
    struct allocation *allocation = find(address, false);
    rule(allocation && allocation->start == address && (allocation->kind == PINNED) == pinned,
         "that is not the start of such an allocation");
    streams_finish(current_context());
    release(allocation);
    return CUDA_SUCCESS;
}

void memory_free_context(CUcontext context)
{
    struct allocation *allocation, *next;
    LL_FOREACH_SAFE (allocations, allocation, next)
        if (allocation->context == context)
            release(allocation);
}

char *memory_bytes(CUdeviceptr address, size_t length)
{
    if (address - arena >= ARENA)
        return NULL;
    const struct allocation *first = find(address, false), *last = first;
    rule(first, "the address is not allocated");
    rule(first->context ? first->context == current_context() : first->device == current_context()->device,
         "the memory belongs to another context");
    while (last && last->kind == MAPPED && last->start + last->size < address + length)
        last = find(last->start + last->size, false);
    rule(last && address + length <= last->start + last->size, "the range runs past the allocation");
    return storage(first, address);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CALL;
    return add_to_context(DEVICE, size, address);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    CALL;
    rule(flags == CU_MEM_ATTACH_GLOBAL, "only global attachment is known");
    return add_to_context(MANAGED, size, address);
}

CUresult cuMemHostAlloc(void **bytes, size_t size, unsigned flags)
{
    CALL;
    rule(flags < 8, "there is no such flag");
    CUdeviceptr address = 0;
    CUresult result = add_to_context(PINNED, size, &address);
    *bytes = (void *)(uintptr_t)address;
    return result;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    CALL;
    (void)stream;
    return add((struct allocation){.kind = DEVICE, .size = size, .device = current_context()->device}, address);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CALL;
    return free_at(address, false);
}

CUresult cuMemFreeHost(void *bytes)
{
    CALL;
    return free_at((uintptr_t)bytes, true);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    CALL;
    rule(size % GRANULE == 0 && alignment <= GRANULE && !hint && !flags, "only plain reservations are known");
    return add((struct allocation){.kind = RESERVED, .size = size}, address);
}

CUresult cuMemCreate(unsigned long long *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    CALL;
    rule(size % GRANULE == 0 && !flags && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE,
         "only whole granules of device memory are known");
    *handle = size + properties->location.id;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, unsigned long long handle, unsigned long long flags)
{
    CALL;
    rule(find(address, true) && !find(address, false), "the address is not reserved and free");
    rule(size == handle - handle % GRANULE && !offset && !flags, "only whole handles can be mapped");
    return add((struct allocation){.kind = MAPPED, .start = address, .size = size, .device = handle % GRANULE},
               &address);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count)
{
    CALL;
    const struct allocation *last = find(address + size - 1, false);
    rule(last && count == 1 && access->location.id == last->device, "only the owning device can have access");
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    CALL;
    current_context();
    const struct allocation *allocation = find(address, false);
    if (!allocation)
        return CUDA_ERROR_NOT_FOUND;
    *base = allocation->start;
    *size = allocation->size;
    return CUDA_SUCCESS;
}

static void get_attribute(const struct allocation *allocation, unsigned attribute, void *value)
{
    const struct allocation *range = allocation->kind == MAPPED ? find(allocation->start, true) : allocation;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext *)value = allocation->context;
        break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = !allocation->id              ? 0
                             : allocation->kind == PINNED ? CU_MEMORYTYPE_HOST
                                                          : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        *(unsigned long long *)value = allocation->id;
        break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = allocation->kind == MANAGED;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = allocation->device;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(CUdeviceptr *)value = range->start;
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = range->size;
        break;
    default:
        rule(false, "that attribute is not known");
    }
}

CUresult cuPointerGetAttributes(unsigned count, unsigned *attributes, void **values, CUdeviceptr address)
{
    CALL;
    static const struct allocation unknown = {.device = -2};
    const struct allocation *allocation = find(address, false);
    for (unsigned i = 0; i < count; i++)
        get_attribute(allocation ? allocation : &unknown, attributes[i], values[i]);
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, unsigned attribute, CUdeviceptr address)
{
    CALL;
    rule(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && memory_bytes(address, 1), "that cannot be set");
    struct allocation *allocation = find(address, false);
    if (allocation->kind == MAPPED)
        return CUDA_ERROR_NOT_SUPPORTED;
    allocation->synchronous = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

// Moves the range's bytes into a memfd, which then serves as its dma-buf.
static struct dmabuf *move_to_memfd(struct allocation *allocation, CUdeviceptr start, size_t size)
{
    struct dmabuf *dmabuf = allocate(sizeof *dmabuf);
    *dmabuf = (struct dmabuf){.start = start, .size = size, .memfd = memfd_create("gpu", MFD_CLOEXEC)};
    char *bytes = storage(allocation, start);
    for (ssize_t done = 0, step; (size_t)done < size; done += step)
        rule((step = pwrite(dmabuf->memfd, bytes + done, size - done, done)) > 0, "the memfd took no bytes");
    rule(mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, dmabuf->memfd, 0) == bytes, "mmap failed");
    LL_PREPEND(allocation->dmabufs, dmabuf);
    return dmabuf;
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size, unsigned type,
                                       unsigned long long flags)
{
    CALL;
    size_t page = sysconf(_SC_PAGESIZE);
    rule(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags, "only a plain dma-buf is known");
    rule(address % page == 0 && size % page == 0 && size > 0, "the range is not whole pages");
    rule(memory_bytes(address, size - page + 1), "the memory is not CUDA's");
    struct allocation *allocation = find(address, false);
    if (!on_device(allocation))
        return CUDA_ERROR_INVALID_VALUE;
    struct dmabuf *dmabuf;
    LL_FOREACH (allocation->dmabufs, dmabuf)
        if (address < dmabuf->start + dmabuf->size && dmabuf->start < address + size)
            break;
    if (dmabuf && (dmabuf->start != address || dmabuf->size != size))
        return CUDA_ERROR_NOT_SUPPORTED; // a page cannot lie in two memfds
    *(int *)handle = dup((dmabuf ? dmabuf : move_to_memfd(allocation, address, size))->memfd);
    return CUDA_SUCCESS;
}

// softnic's way to device memory, in place of nvidia-peermem.
void *softnic_peer_memory(void *address, size_t length);
void *softnic_peer_memory(void *address, size_t length)
{
    __attribute__((cleanup(call_end))) CUresult refusal = call_begin(__func__);
    const struct allocation *first = find((uintptr_t)address, false);
    if (refusal || !first || !on_device(first) || !find((uintptr_t)address + length - 1, false))
        return NULL;
    rule(first->synchronous || first->kind == MAPPED, "peer memory needs CU_POINTER_ATTRIBUTE_SYNC_MEMOPS");
    return storage(first, (uintptr_t)address);
}
