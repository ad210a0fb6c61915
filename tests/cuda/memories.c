#include "tests/cuda/memories.h"

#include "shims/library.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define GRANULE ((size_t)2 << 20)

const char *const memory_type_names[] = {"host", "pinned", "device", "managed", "pooled", "mapped"};

const struct driver *driver(void)
{
#define SYMBOL(name, ...) LIBRARY_SYMBOL(struct driver, name)
    static const struct library_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL) CUDA_PROGRAM_FUNCTIONS(SYMBOL)};
    static const char *const sonames[] = {"libcuda.so.1", NULL};
    static struct library library = {sonames, symbols, sizeof symbols / sizeof *symbols, sizeof(struct driver), NULL};
    bool first = !library.table;
    const struct driver *table = library_load(&library);
    if (!table)
        errx(2, "libcuda.so.1 could not be loaded");
    if (first)
        driver_check(table->cuInit(0), "cuInit");
    return table;
}

void driver_check(CUresult result, const char *function)
{
    if (result != CUDA_SUCCESS)
        errx(2, "%s failed with %u", function, result);
}

bool driver_is_stand_in(void)
{
    driver();
    return dlsym(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD), "softnic_peer_memory") != NULL;
}

CUcontext context_use_primary(int ordinal)
{
    int count;
    CUdevice device;
    CUcontext context;
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGet, &device, (ordinal + count) % count);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
    return context;
}

CUcontext context_now(void)
{
    CUcontext context;
    CU(cuCtxGetCurrent, &context);
    return context;
}

static CUdeviceptr allocate_pooled(size_t size)
{
    CUdeviceptr address;
    CUstream stream;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CU(cuMemAllocAsync, &address, size, stream);
    CU(cuStreamSynchronize, stream);
    CU(cuStreamDestroy_v2, stream);
    return address;
}

static CUdeviceptr allocate_mapped(size_t size)
{
    size = roundup(size, GRANULE);
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CU(cuCtxGetDevice, &location.id);
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    CUdeviceptr address;
    CU(cuMemAddressReserve, &address, size + GRANULE, 0, 0, 0);
    for (size_t offset = 0; offset < size; offset += GRANULE) {
        unsigned long long handle;
        CU(cuMemCreate, &handle, GRANULE, &properties, 0);
        CU(cuMemMap, address + offset, GRANULE, 0, handle, 0);
    }
    CU(cuMemSetAccess, address, size, &(CUmemAccessDesc){location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1);
    return address;
}

char *memory_new(enum memory_type type, size_t size)
{
    CUdeviceptr address = 0;
    void *bytes = NULL;
    if (type == HOST && posix_memalign(&bytes, sysconf(_SC_PAGESIZE), size) != 0)
        errx(2, "out of memory");
    else if (type == PINNED)
        CU(cuMemHostAlloc, &bytes, size, 0);
    else if (type == DEVICE)
        CU(cuMemAlloc_v2, &address, size);
    else if (type == MANAGED)
        CU(cuMemAllocManaged, &address, size, CU_MEM_ATTACH_GLOBAL);
    else if (type == POOLED)
        address = allocate_pooled(size);
    else if (type == MAPPED)
        address = allocate_mapped(size);
    return bytes ? bytes : (char *)(uintptr_t)address;
}

void memory_free(enum memory_type type, char *data)
{
    if (type == HOST)
        free(data);
    else if (type == PINNED)
        CU(cuMemFreeHost, data);
    else if (type != MAPPED)
        CU(cuMemFree_v2, (uintptr_t)data);
}

void memory_copy(enum memory_type type, void *into, const void *from, size_t length)
{
    if (type == HOST)
        memcpy(into, from, length);
    else if (length > 0)
        CU(cuMemcpy, (uintptr_t)into, (uintptr_t)from, length);
}

static void dawdle(void *unused)
{
    (void)unused;
    usleep(50 * 1000);
}

void memory_fill_later(char *data, unsigned char value, size_t length)
{
    CUstream stream;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CU(cuLaunchHostFunc, stream, dawdle, NULL);
    CU(cuMemsetD8Async, (uintptr_t)data, value, length, stream);
}

void pattern_fill(char *bytes, size_t length, uint64_t seed, uint64_t position)
{
    for (size_t done = 0, step; done < length; done += step) {
        uint64_t at = position + done, word = (at / 8 + (seed << 40) + 1) * 0x9e3779b97f4a7c15;
        word ^= word >> 29;
        step = MIN(8 - at % 8, length - done);
        if (step == 8)
            memcpy(bytes + done, &word, 8);
        else
            memcpy(bytes + done, (char *)&word + at % 8, step);
    }
}
