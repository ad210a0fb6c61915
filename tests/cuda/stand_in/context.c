// Devices, contexts, and each thread's stack of them.
#include "tests/cuda/stand_in/stand_in.h"

enum { MOST_CONTEXTS = 16, DEEPEST = 8 };

// The first are the primary ones. Like the driver, it gives a destroyed context's handle to the next.
static struct CUctx_st contexts[MOST_CONTEXTS] = {{.device = 0}, {.device = 1}};
static _Thread_local CUcontext stack[DEEPEST];
static _Thread_local int depth;

CUcontext current_context(void)
{
    rule(depth > 0, "the thread has no context");
    rule(stack[depth - 1]->live, "the thread's context has been destroyed");
    return stack[depth - 1];
}

struct owner owner_now(void)
{
    return (struct owner){current_context(), current_context()->resets};
}

void check_owner(struct owner owner)
{
    rule(owner.context == current_context(), "the object belongs to another context");
    rule(owner.resets == owner.context->resets, "the object went with its context");
}

static CUcontext primary(CUdevice device)
{
    rule(device >= 0 && device < DEVICE_COUNT, "there is no such device");
    return &contexts[device];
}

static void push(CUcontext context)
{
    rule(context && context->live, "the context does not exist");
    rule(depth < DEEPEST, "contexts are pushed and not popped");
    stack[depth++] = context;
}

static void destroy(CUcontext context)
{
    streams_finish(context);
    memory_free_context(context);
    streams_forget(context);
    context->live = false;
    context->resets++;
}

CUresult cuDeviceGetCount(int *count)
{
    CALL;
    *count = DEVICE_COUNT;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    CALL;
    *device = ordinal;
    return ordinal >= 0 && ordinal < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    CALL;
    *flags = 0;
    *active = primary(device)->live;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    CALL;
    *context = primary(device);
    (*context)->retained++;
    (*context)->live = true;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    CALL;
    rule(primary(device)->retained > 0, "the primary context was not retained");
    if (--primary(device)->retained == 0)
        destroy(primary(device));
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    CALL;
    destroy(primary(device));
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    CALL;
    (void)flags;
    for (*context = &contexts[DEVICE_COUNT]; (*context)->live; ++*context)
        rule(*context < &contexts[MOST_CONTEXTS - 1], "too many contexts");
    (*context)->device = primary(device)->device;
    (*context)->live = true;
    push(*context);
    return CUDA_SUCCESS;
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    CALL;
    rule(context->live && context != primary(context->device), "it is not a created context");
    destroy(context);
    depth -= depth > 0 && stack[depth - 1] == context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    CALL;
    depth -= depth > 0;
    if (context)
        push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    CALL;
    *context = depth > 0 ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    CALL;
    *device = current_context()->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    CALL;
    push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    CALL;
    *context = current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void)
{
    CALL;
    streams_finish(current_context());
    return CUDA_SUCCESS;
}

CUresult cuFlushGPUDirectRDMAWrites(unsigned target, unsigned scope)
{
    CALL;
    current_context();
    rule(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX, "there is no such target");
    rule(scope == 100 || scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES, "there is no such scope");
    return CUDA_SUCCESS;
}
