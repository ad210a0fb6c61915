// Streams, events and copies. Work happens as late as the API allows, so a missing wait shows as wrong bytes.
#include "tests/cuda/stand_in/stand_in.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct work {
    void (*run)(void *);
    struct work *prev, *next;
    max_align_t argument[];
};

struct CUstream_st {
    struct owner owner;
    struct work *queue;
    uint64_t queued, done;
    bool destroyed; // its events may still refer to it
    struct CUstream_st *next;
};

struct CUevent_st {
    struct owner owner;
    CUstream stream;
    uint64_t position;
    struct CUevent_st *prev, *next;
};

// Objects that went with their context are kept, so that using one is reported.
static CUevent events;
static CUstream dead_streams;

static void check_stream(CUstream stream)
{
    rule(stream, "the default stream would wait for, and hold up, the program's own work");
    rule(!stream->destroyed, "the stream has been destroyed");
    check_owner(stream->owner);
}

static void run_until(CUstream stream, uint64_t position)
{
    for (; stream->done < position; stream->done++) {
        struct work *work = stream->queue;
        DL_DELETE(stream->queue, work);
        work->run(work->argument);
        free(work);
    }
}

void stream_queue(CUstream stream, void (*run)(void *), const void *argument, size_t size)
{
    check_stream(stream);
    struct work *work = allocate(sizeof *work + size);
    work->run = run;
    memcpy(work->argument, argument, size);
    DL_APPEND(stream->queue, work);
    stream->queued++;
}

void streams_finish(CUcontext context)
{
    CUstream stream;
    LL_FOREACH (context->streams, stream)
        run_until(stream, stream->queued);
}

void streams_forget(CUcontext context)
{
    LL_CONCAT(dead_streams, context->streams);
    context->streams = NULL;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    CALL;
    rule(flags == CU_STREAM_NON_BLOCKING, "only non-blocking streams are known");
    *stream = allocate(sizeof **stream);
    (*stream)->owner = owner_now();
    LL_PREPEND(current_context()->streams, *stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    CALL;
    check_stream(stream);
    run_until(stream, stream->queued);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    CALL;
    check_stream(stream);
    stream->destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CALL;
    rule(flags < 4, "there is no such flag");
    *event = allocate(sizeof **event);
    (*event)->owner = owner_now();
    DL_APPEND(events, *event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CALL;
    check_owner(event->owner);
    check_stream(stream);
    event->stream = stream;
    event->position = stream->queued;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    CALL;
    check_owner(event->owner);
    if (event->stream)
        run_until(event->stream, event->position);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    CALL;
    check_owner(event->owner);
    DL_DELETE(events, event);
    free(event);
    return CUDA_SUCCESS;
}

struct copy {
    char *into;
    const char *from;
    size_t width, rows, into_pitch, from_pitch;
};

static void run_copy(void *argument)
{
    const struct copy *copy = argument;
    for (size_t row = 0; row < copy->rows; row++)
        memcpy(copy->into + row * copy->into_pitch, copy->from + row * copy->from_pitch, copy->width);
}

static char *pinned_or_device(CUdeviceptr address, size_t length)
{
    char *bytes = memory_bytes(address, length);
    rule(bytes, "a copy with pageable memory is not asynchronous");
    return bytes;
}

CUresult cuMemcpyAsync(CUdeviceptr into, CUdeviceptr from, size_t length, CUstream stream)
{
    CALL;
    struct copy copy = {pinned_or_device(into, length), pinned_or_device(from, length), length, 1, 0, 0};
    stream_queue(stream, run_copy, &copy, sizeof copy);
    return CUDA_SUCCESS;
}

static char *rows_at(unsigned type, CUdeviceptr address, size_t pitch, const CUDA_MEMCPY2D *shape)
{
    rule(type == CU_MEMORYTYPE_UNIFIED, "only unified addresses are known");
    rule(pitch >= shape->WidthInBytes && pitch <= INT32_MAX, "the pitch is out of range");
    return pinned_or_device(address, (shape->Height - 1) * pitch + shape->WidthInBytes);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    CALL;
    rule(copy->Height > 0 && !copy->srcXInBytes && !copy->srcY && !copy->dstXInBytes && !copy->dstY,
         "only whole rows are known");
    struct copy rows = {
        .into = rows_at(copy->dstMemoryType, copy->dstDevice, copy->dstPitch, copy),
        .from = rows_at(copy->srcMemoryType, copy->srcDevice, copy->srcPitch, copy),
        .width = copy->WidthInBytes,
        .rows = copy->Height,
        .into_pitch = copy->dstPitch,
        .from_pitch = copy->srcPitch,
    };
    stream_queue(stream, run_copy, &rows, sizeof rows);
    return CUDA_SUCCESS;
}

// Like the driver's, it does not wait for non-blocking streams.
CUresult cuMemcpy(CUdeviceptr into, CUdeviceptr from, size_t length)
{
    CALL;
    char *target = memory_bytes(into, length), *source = memory_bytes(from, length);
    memcpy(target ? target : (char *)(uintptr_t)into, source ? source : (char *)(uintptr_t)from, length);
    return CUDA_SUCCESS;
}

struct fill {
    char *bytes;
    unsigned char value;
    size_t length;
};

static void run_fill(void *argument)
{
    const struct fill *fill = argument;
    memset(fill->bytes, fill->value, fill->length);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t length, CUstream stream)
{
    CALL;
    struct fill fill = {pinned_or_device(address, length), value, length};
    stream_queue(stream, run_fill, &fill, sizeof fill);
    return CUDA_SUCCESS;
}

struct host_call {
    void (*function)(void *);
    void *argument;
};

static void run_host_call(void *argument)
{
    const struct host_call *call = argument;
    call->function(call->argument);
}

CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void *), void *argument)
{
    CALL;
    stream_queue(stream, run_host_call, &(struct host_call){function, argument}, sizeof(struct host_call));
    return CUDA_SUCCESS;
}
