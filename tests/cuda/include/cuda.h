// Takes the place of NVIDIA's cuda.h for the stand-in, the test programs and the manual's example.
#pragma once

#include "shims/cuda.h"
#include "tests/cuda/program_api.h"

enum { CUDA_PROGRAM_CONSTANTS(CUDA_ENUMERATOR) };

typedef struct CUmemLocation_st {
    unsigned type;
    int id;
} CUmemLocation;

typedef struct CUmemAllocationProp_st {
    unsigned type, requestedHandleTypes;
    CUmemLocation location;
    void *win32HandleMetaData;
    struct {
        unsigned char compressionType, gpuDirectRDMACapable, reserved[6];
    } allocFlags;
} CUmemAllocationProp;

typedef struct CUmemAccessDesc_st {
    CUmemLocation location;
    unsigned flags;
} CUmemAccessDesc;

#define CUDA_PROTOTYPE(name, ...) CUresult name(__VA_ARGS__);
CUDA_FUNCTIONS(CUDA_PROTOTYPE)
CUDA_OPTIONAL_FUNCTIONS(CUDA_PROTOTYPE)
CUDA_PROGRAM_FUNCTIONS(CUDA_PROTOTYPE)

#define cuMemAlloc cuMemAlloc_v2
#define cuMemFree cuMemFree_v2
#define cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
