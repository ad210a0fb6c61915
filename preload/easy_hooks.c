// The hooks that make, set up, run and end an easy handle.
#include "preload/glance.h"
#include "preload/job.h"
#include "preload/multi.h"
#include "preload/relay.h"
#include "preload/s3shunt.h"

#include <stdarg.h>

HOOK CURL *curl_easy_init(void)
{
    struct libcurl_caller caller = libcurl_for(__builtin_return_address(0));
    CURL *easy = caller.curl ? caller.curl->easy_init() : NULL;
    // libcurl frees the handles that it makes for itself without calling a hook.
    if (easy && !caller.is_libcurl)
        handle_new(easy, caller.curl);
    return easy;
}

HOOK void curl_easy_cleanup(CURL *easy)
{
    struct handle *handle = handle_find(easy);
    const struct libcurl *curl = handle ? handle->curl : CALLERS_LIBCURL;
    if (handle) {
        handle_detach(handle);
        handle_free(handle);
    }
    if (curl)
        curl->easy_cleanup(easy);
}

HOOK void curl_easy_reset(CURL *easy)
{
    struct handle *handle = handle_find(easy);
    if (!handle) {
        CALLERS_LIBCURL->easy_reset(easy);
        return;
    }
    if (handle->job) {
        job_abandon(handle->job);
        if (handle->multi)
            multi_let_go(handle->multi, handle);
        job_free(handle->job);
    }
    glance_end(handle);
    handle->curl->easy_reset(easy);
    options_free(&handle->options, handle->curl);
    options_init(&handle->options);
    handle_mark(handle);
}

HOOK CURL *curl_easy_duphandle(CURL *easy)
{
    struct handle *handle = handle_find(easy);
    if (!handle)
        return CALLERS_LIBCURL->easy_duphandle(easy);
    CURL *copy = handle->curl->easy_duphandle(easy);
    if (!copy)
        return NULL;
    if (handle->job)
        relay_restore_on(handle->job, copy);
    if (handle->glance)
        glance_restore_on(handle, copy);
    struct handle *twin = handle_new(copy, handle->curl);
    if (twin && options_copy(&twin->options, &handle->options, handle->curl))
        return copy;
    if (twin)
        handle_free(twin);
    handle->curl->easy_cleanup(copy);
    return NULL;
}

static CURLcode name_buffer(struct options *options, const struct s3shunt_buffer *named)
{
    struct buffer *buffer = NULL;
    if (named && !named->data && named->size > 0)
        return CURLE_BAD_FUNCTION_ARGUMENT;
    if (named && !(buffer = buffer_name(named->data, named->size)))
        return CURLE_OUT_OF_MEMORY;
    buffer_release(options->buffer);
    options->buffer = buffer;
    options->buffer_data = named ? named->data : NULL;
    return CURLE_OK;
}

// The program's value is not simply libcurl's to keep.
__attribute__((noinline)) static CURLcode set_with_care(struct handle *handle, CURLoption option,
                                                        union option_value value)
{
    struct options *options = &handle->options;
    if (option == S3SHUNT_OPT_BUFFER)
        return name_buffer(options, value.pointer);
    const char *copy = option == CURLOPT_COPYPOSTFIELDS ? options_copy_fields(options, value.pointer) : NULL;
    if (copy) {
        option = CURLOPT_POSTFIELDS;
        value.pointer = (void *)copy;
    }
    bool had_copy = options->copied_fields;
    bool ours =
        (handle->glance && glance_intercepts(handle, option)) || (handle->job && relay_owns(handle->job, option));
    CURLcode result = ours ? CURLE_OK : handle->curl->easy_setopt(handle_easy(handle), option, value.pointer);
    if (result == CURLE_OK)
        options_record(options, handle->curl, option, value);
    if (had_copy && !options->fields && options->method == METHOD_POST)
        HANDLE_SET(handle, POSTFIELDS, NULL);
    return result;
}

HOOK CURLcode curl_easy_setopt(CURL *easy, CURLoption option, ...)
{
    // Every kind of argument fills one 64-bit word, and is passed on as that.
    _Static_assert(sizeof(union option_value) == sizeof(long), "only 64-bit targets are supported");
    va_list arguments;
    va_start(arguments, option);
    union option_value value = {.pointer = va_arg(arguments, void *)};
    va_end(arguments);
    struct handle *handle = handle_find(easy);
    if (!handle)
        return CALLERS_LIBCURL->easy_setopt(easy, option, value.pointer);
    if (handle->glance || handle->job || handle->options.copied_fields || option == S3SHUNT_OPT_BUFFER ||
        option == CURLOPT_COPYPOSTFIELDS)
        return set_with_care(handle, option, value);
    CURLcode result = handle->curl->easy_setopt(easy, option, value.pointer);
    if (result == CURLE_OK)
        options_record(&handle->options, handle->curl, option, value);
    return result;
}

// A job may appear while libcurl runs the handle, at the first byte of a large response.
static CURLcode run(struct handle *handle)
{
    for (;;) {
        if (handle->job && handle->job->phase == JOB_OURS)
            job_run(handle->job);
        if (handle->job && handle->job->phase == JOB_DONE)
            return handle->job->result;
        CURLcode result = handle->curl->easy_perform(handle_easy(handle));
        if (!handle->job)
            return result;
        // Otherwise we have cut it short, to take over.
        if (handle->job->phase == JOB_ORIGINAL)
            return job_original_ended(handle->job, result);
    }
}

HOOK CURLcode curl_easy_perform(CURL *easy)
{
    struct handle *handle = handle_find(easy);
    if (!handle)
        return CALLERS_LIBCURL->easy_perform(easy);
    if (handle->multi)
        return CURLE_FAILED_INIT;
    // From one of its own callbacks, which libcurl refuses in its own way.
    if (handle->glance)
        return handle->curl->easy_perform(easy);
    if (handle->job && handle->job->phase != JOB_DONE)
        return CURLE_FAILED_INIT;
    CURLcode result = job_begin(handle) ? run(handle) : CURLE_OUT_OF_MEMORY;
    glance_end(handle);
    return result;
}

HOOK CURLcode curl_easy_pause(CURL *easy, int directions)
{
    struct handle *handle = handle_find(easy);
    if (!handle)
        return CALLERS_LIBCURL->easy_pause(easy, directions);
    struct job *job = handle->job;
    if (!job || job->phase == JOB_DONE)
        return handle->curl->easy_pause(easy, directions);
    job->paused = directions & CURLPAUSE_ALL;
    if (job->phase == JOB_OURS)
        job->shunt->wake = 0;
    CURLcode result = job->phase == JOB_ORIGINAL ? handle->curl->easy_pause(easy, directions) : CURLE_OK;
    if (handle->multi)
        multi_update_timer(handle->multi);
    // libcurl refuses until the replayed request has its connection, but the program's transfer began long before.
    return job->began_with_us && result == CURLE_BAD_FUNCTION_ARGUMENT ? CURLE_OK : result;
}
