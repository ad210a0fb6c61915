// The part of the CUDA driver API that we use, as lists, so that the build needs no toolkit and a test can compare
// each entry with NVIDIA's cuda.h. Enumerations travel as unsigned.
#pragma once

#include <stddef.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUarray_st *CUarray;
struct CUDA_MEMCPY2D_st;

// X(name, value)
#define CUDA_CONSTANTS(X)                                    \
    X(CUDA_SUCCESS, 0)                                       \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)                         \
    X(CU_MEMORYTYPE_DEVICE, 2)                               \
    X(CU_MEMORYTYPE_UNIFIED, 4)                              \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                       \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                   \
    X(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6)                   \
    X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7)                     \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                    \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)             \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                   \
    X(CU_STREAM_NON_BLOCKING, 1)                             \
    X(CU_EVENT_DISABLE_TIMING, 2)                            \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                          \
    X(CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1)                \
    X(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX, 0) \
    X(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES, 200)

// X(type, name)
#define CUDA_MEMCPY2D_FIELDS(X) \
    X(size_t, srcXInBytes)      \
    X(size_t, srcY)             \
    X(unsigned, srcMemoryType)  \
    X(const void *, srcHost)    \
    X(CUdeviceptr, srcDevice)   \
    X(CUarray, srcArray)        \
    X(size_t, srcPitch)         \
    X(size_t, dstXInBytes)      \
    X(size_t, dstY)             \
    X(unsigned, dstMemoryType)  \
    X(void *, dstHost)          \
    X(CUdeviceptr, dstDevice)   \
    X(CUarray, dstArray)        \
    X(size_t, dstPitch)         \
    X(size_t, WidthInBytes)     \
    X(size_t, Height)

// X(name, parameters...). Each returns a CUresult. Drivers have had these since CUDA 11.0.
// clang-format off
#define CUDA_FUNCTIONS(X)                                                                                              \
    X(cuGetErrorName, unsigned result, const char **name)                                                              \
    X(cuDeviceGet, CUdevice *device, int ordinal)                                                                      \
    X(cuDevicePrimaryCtxGetState, CUdevice device, unsigned *flags, int *active)                                       \
    X(cuDevicePrimaryCtxRetain, CUcontext *context, CUdevice device)                                                   \
    X(cuDevicePrimaryCtxRelease_v2, CUdevice device)                                                                   \
    X(cuCtxGetCurrent, CUcontext *context)                                                                             \
    X(cuCtxGetDevice, CUdevice *device)                                                                                \
    X(cuCtxPushCurrent_v2, CUcontext context)                                                                          \
    X(cuCtxPopCurrent_v2, CUcontext *context)                                                                          \
    X(cuCtxSynchronize, void)                                                                                          \
    X(cuPointerGetAttributes, unsigned count, unsigned *attributes, void **values, CUdeviceptr address)                \
    X(cuPointerSetAttribute, const void *value, unsigned attribute, CUdeviceptr address)                               \
    X(cuMemGetAddressRange_v2, CUdeviceptr *base, size_t *size, CUdeviceptr address)                                   \
    X(cuMemHostAlloc, void **bytes, size_t size, unsigned flags)                                                       \
    X(cuMemFreeHost, void *bytes)                                                                                      \
    X(cuMemcpyAsync, CUdeviceptr into, CUdeviceptr from, size_t length, CUstream stream)                               \
    X(cuMemcpy2DAsync_v2, const struct CUDA_MEMCPY2D_st *copy, CUstream stream)                                        \
    X(cuStreamCreate, CUstream *stream, unsigned flags)                                                                \
    X(cuStreamSynchronize, CUstream stream)                                                                            \
    X(cuStreamDestroy_v2, CUstream stream)                                                                             \
    X(cuEventCreate, CUevent *event, unsigned flags)                                                                   \
    X(cuEventRecord, CUevent event, CUstream stream)                                                                   \
    X(cuEventSynchronize, CUevent event)                                                                               \
    X(cuEventDestroy_v2, CUevent event)                                                                                \
    X(cuModuleLoadData, CUmodule *module, const void *image)                                                           \
    X(cuModuleGetFunction, CUfunction *function, CUmodule module, const char *name)                                    \
    X(cuModuleUnload, CUmodule module)                                                                                 \
    X(cuLaunchKernel, CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,        \
      unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra)

// Since CUDA 11.3 and 11.7.
#define CUDA_OPTIONAL_FUNCTIONS(X)                                                                                     \
    X(cuFlushGPUDirectRDMAWrites, unsigned target, unsigned scope)                                                     \
    X(cuMemGetHandleForAddressRange, void *handle, CUdeviceptr address, size_t size, unsigned type,                    \
      unsigned long long flags)
// clang-format on
