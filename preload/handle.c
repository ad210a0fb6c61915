#include "preload/handle.h"

#include "core/base/report.h"
#include "preload/job.h"
#include "preload/multi.h"

#include <stdatomic.h>

struct handle *handle_new(CURL *easy, const struct libcurl *curl)
{
    static atomic_bool seen_one;
    if (!atomic_load_explicit(&seen_one, memory_order_relaxed) && !atomic_exchange(&seen_one, true))
        report_note_libcurl();
    // State under this address belongs to a handle that was freed behind our back.
    struct handle *handle = handle_find(easy);
    if (handle)
        handle_free(handle);
    if (!(handle = malloc(sizeof *handle)))
        return NULL;
    memset(handle, 0, offsetof(struct handle, options));
    handle->registration.key = easy;
    handle->curl = curl;
    options_init(&handle->options);
    if (!registry_add(REGISTRY_EASY, &handle->registration)) {
        free(handle);
        return NULL;
    }
    handle_mark(handle);
    return handle;
}

void handle_mark(struct handle *handle)
{
    handle->marked = HANDLE_SET(handle, RTSP_SERVER_CSEQ, (long)HANDLE_MARK) == CURLE_OK;
}

bool handle_is_genuine(const struct handle *handle)
{
    long mark = HANDLE_MARK;
    return !handle->marked || HANDLE_GET(handle, RTSP_SERVER_CSEQ, &mark) != CURLE_OK || mark == HANDLE_MARK;
}

void handle_detach(struct handle *handle)
{
    if (handle->multi)
        multi_remove(handle->multi, handle);
    if (handle->job)
        job_abandon(handle->job);
}

void handle_free(struct handle *handle)
{
    registry_remove(REGISTRY_EASY, &handle->registration);
    if (handle->multi)
        multi_forget(handle->multi, handle);
    job_free(handle->job);
    options_free(&handle->options, handle->curl);
    free(handle);
}
