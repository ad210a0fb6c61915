// The hooks that make, set up, run and end an easy handle.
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

static CURLcode set_option(const struct libcurl *curl, CURL *easy, CURLoption option, union option_value value)
{
    if (option < CURLOPTTYPE_OBJECTPOINT)
        return curl->easy_setopt(easy, option, value.number);
    if (option >= CURLOPTTYPE_OFF_T && option < CURLOPTTYPE_BLOB)
        return curl->easy_setopt(easy, option, value.offset);
    return curl->easy_setopt(easy, option, value.pointer);
}

HOOK CURLcode curl_easy_setopt(CURL *easy, CURLoption option, ...)
{
    // Every kind of argument fills one 64-bit word.
    _Static_assert(sizeof(union option_value) == sizeof(long), "only 64-bit targets are supported");
    va_list arguments;
    va_start(arguments, option);
    union option_value value = {.pointer = va_arg(arguments, void *)};
    va_end(arguments);
    struct handle *handle = handle_find(easy);
    if (!handle)
        return set_option(CALLERS_LIBCURL, easy, option, value);
    if (option == S3SHUNT_OPT_BUFFER)
        return name_buffer(&handle->options, value.pointer);
    const char *copy = option == CURLOPT_COPYPOSTFIELDS ? options_copy_fields(&handle->options, value.pointer) : NULL;
    if (copy) {
        option = CURLOPT_POSTFIELDS;
        value.pointer = (void *)copy;
    }
    bool had_copy = handle->options.copied_fields;
    bool ours = handle->job && handle->job->changed && relay_owns(handle->job, option);
    CURLcode result = ours ? CURLE_OK : set_option(handle->curl, easy, option, value);
    if (result == CURLE_OK)
        options_record(&handle->options, handle->curl, option, value);
    if (had_copy && !handle->options.fields && handle->options.method == METHOD_POST)
        HANDLE_SET(handle, POSTFIELDS, NULL);
    return result;
}

HOOK CURLcode curl_easy_perform(CURL *easy)
{
    struct handle *handle = handle_find(easy);
    if (!handle)
        return CALLERS_LIBCURL->easy_perform(easy);
    bool under_way = handle->job && handle->job->phase != JOB_DONE;
    if (handle->multi || under_way)
        return CURLE_FAILED_INIT;
    if (!job_begin(handle))
        return CURLE_OUT_OF_MEMORY;
    struct job *job = handle->job;
    if (!job)
        return handle->curl->easy_perform(easy);
    while (job->phase != JOB_DONE) {
        if (job->phase == JOB_OURS) {
            job_run(job);
            continue;
        }
        CURLcode result = handle->curl->easy_perform(easy);
        // Otherwise we have cut it short, to take over.
        if (job->phase == JOB_ORIGINAL)
            job_original_ended(job, result);
    }
    return job->result;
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
