// The stand-in cannot run PTX. It knows the one kernel by name and computes in C what that kernel promises, which
// checks the launch and the use of its results. Only a real GPU checks the PTX itself.
#include "tests/cuda/stand_in/stand_in.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

struct CUfunc_st {
    struct owner owner;
};

struct CUmod_st {
    struct CUfunc_st crc;
    struct CUmod_st *next;
};

static CUmodule modules;

struct launch {
    const unsigned char *data;
    uint64_t length, per_block, polynomial, ones;
    uint64_t *partials;
    unsigned blocks;
};

static void run_crc(void *argument)
{
    const struct launch *launch = argument;
    uint64_t table[256];
    for (unsigned byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? launch->polynomial : 0);
    }
    for (uint64_t block = 0; block < launch->blocks; block++) {
        uint64_t crc = launch->ones, end = MIN(launch->length, (block + 1) * launch->per_block);
        for (uint64_t at = block * launch->per_block; at < end; at++)
            crc = crc >> 8 ^ table[(crc ^ launch->data[at]) & 255];
        launch->partials[block] = crc ^ launch->ones;
    }
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CALL;
    rule(strstr(image, ".entry s3shunt_crc("), "only the checksum kernel is known");
    *module = allocate(sizeof **module);
    (*module)->crc.owner = owner_now();
    LL_PREPEND(modules, *module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CALL;
    check_owner(module->crc.owner);
    *function = &module->crc;
    return strcmp(name, "s3shunt_crc") == 0 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module)
{
    CALL;
    check_owner(module->crc.owner);
    LL_DELETE(modules, module);
    free(module);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters,
                        void **extra)
{
    CALL;
    check_owner(function->owner);
    rule(grid_x > 0 && grid_y == 1 && grid_z == 1 && block_x == 256 && block_y == 1 && block_z == 1 && !shared_bytes &&
             !extra,
         "the kernel takes a row of blocks of 256 threads");
    enum { DATA, LENGTH, CHUNK, POLYNOMIAL, ONE, PARTIALS, COUNT };
    uint64_t value[COUNT];
    for (int i = 0; i < COUNT; i++)
        memcpy(&value[i], parameters[i], sizeof *value);
    struct launch launch = {
        .data = (unsigned char *)memory_bytes(value[DATA], value[LENGTH]),
        .length = value[LENGTH],
        .per_block = value[CHUNK] * block_x,
        .polynomial = value[POLYNOMIAL],
        .ones = value[ONE] | (value[ONE] - 1),
        .partials = (uint64_t *)memory_bytes(value[PARTIALS], grid_x * sizeof(uint64_t)),
        .blocks = grid_x,
    };
    rule(launch.data && launch.partials, "a kernel cannot reach pageable memory");
    stream_queue(stream, run_crc, &launch, sizeof launch);
    return CUDA_SUCCESS;
}
