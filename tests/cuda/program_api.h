// The driver calls that test programs make and the product does not, as lists like those of shims/cuda_api.h.
#pragma once

#include "shims/cuda_api.h"

struct CUmemAllocationProp_st;
struct CUmemAccessDesc_st;

#define CUDA_PROGRAM_CONSTANTS(X)       \
    X(CUDA_ERROR_INVALID_VALUE, 1)      \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)      \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)    \
    X(CUDA_ERROR_INVALID_DEVICE, 101)   \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)  \
    X(CUDA_ERROR_NOT_FOUND, 500)        \
    X(CU_MEMORYTYPE_HOST, 1)            \
    X(CU_MEM_ATTACH_GLOBAL, 1)          \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)   \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)

// clang-format off
#define CUDA_PROGRAM_FUNCTIONS(X)                                                                                      \
    X(cuInit, unsigned flags)                                                                                          \
    X(cuDeviceGetCount, int *count)                                                                                    \
    X(cuDevicePrimaryCtxReset_v2, CUdevice device)                                                                     \
    X(cuCtxCreate_v2, CUcontext *context, unsigned flags, CUdevice device)                                             \
    X(cuCtxDestroy_v2, CUcontext context)                                                                              \
    X(cuCtxSetCurrent, CUcontext context)                                                                              \
    X(cuMemAlloc_v2, CUdeviceptr *address, size_t size)                                                                \
    X(cuMemAllocManaged, CUdeviceptr *address, size_t size, unsigned flags)                                            \
    X(cuMemAllocAsync, CUdeviceptr *address, size_t size, CUstream stream)                                             \
    X(cuMemFree_v2, CUdeviceptr address)                                                                               \
    X(cuMemAddressReserve, CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,                      \
      unsigned long long flags)                                                                                        \
    X(cuMemCreate, unsigned long long *handle, size_t size, const struct CUmemAllocationProp_st *properties,           \
      unsigned long long flags)                                                                                        \
    X(cuMemMap, CUdeviceptr address, size_t size, size_t offset, unsigned long long handle, unsigned long long flags)  \
    X(cuMemSetAccess, CUdeviceptr address, size_t size, const struct CUmemAccessDesc_st *access, size_t count)         \
    X(cuMemcpy, CUdeviceptr into, CUdeviceptr from, size_t length)                                                     \
    X(cuMemsetD8Async, CUdeviceptr address, unsigned char value, size_t length, CUstream stream)                       \
    X(cuLaunchHostFunc, CUstream stream, void (*function)(void *), void *argument)
// clang-format on
