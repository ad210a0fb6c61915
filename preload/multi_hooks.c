// The hooks that make a multi handle, change what is in it, and tell what became of that.
#include "preload/multi.h"

#include <stdarg.h>
#include <unistd.h>
#include <utlist.h>

static void multi_free(struct multi *multi)
{
    registry_remove(REGISTRY_MULTI, &multi->registration);
    while (multi->members || multi->pending)
        multi_forget(multi, multi->members ? multi->members : multi->pending);
    if (multi->always_ready > 0)
        close(multi->always_ready);
    free(multi);
}

HOOK CURLM *curl_multi_init(void)
{
    const struct libcurl *curl = CALLERS_LIBCURL;
    CURLM *real = curl ? curl->multi_init() : NULL;
    if (!real)
        return NULL;
    // State under this address belongs to a handle that was freed behind our back.
    struct multi *multi = multi_find(real);
    if (multi)
        multi_free(multi);
    if ((multi = calloc(1, sizeof *multi))) {
        multi->registration.key = real;
        multi->curl = curl;
        if (registry_add(REGISTRY_MULTI, &multi->registration))
            return real;
    }
    free(multi);
    curl->multi_cleanup(real);
    return NULL;
}

HOOK CURLMcode curl_multi_cleanup(CURLM *real)
{
    struct multi *multi = multi_find(real);
    if (!multi)
        return CALLERS_LIBCURL->multi_cleanup(real);
    if (multi->in_callback || multi->depth)
        return CURLM_RECURSIVE_API_CALL;
    struct handle *handle, *next;
    DL_FOREACH_SAFE (multi->members, handle, next)
        if (handle->glance || (handle->job && handle->job->phase != JOB_DONE))
            multi_remove(multi, handle);
    const struct libcurl *curl = multi->curl;
    multi_free(multi);
    return curl->multi_cleanup(real);
}

HOOK CURLMcode curl_multi_setopt(CURLM *real, CURLMoption option, ...)
{
    va_list arguments;
    va_start(arguments, option);
    void *value = va_arg(arguments, void *);
    va_end(arguments);
    struct multi *multi = multi_find(real);
    CURLMcode result = (multi ? multi->curl : CALLERS_LIBCURL)->multi_setopt(real, option, value);
    if (!multi || result != CURLM_OK)
        return result;
    if (option == CURLMOPT_SOCKETFUNCTION)
        multi->on_socket = (curl_socket_callback)value;
    else if (option == CURLMOPT_SOCKETDATA)
        multi->socket_data = value;
    else if (option == CURLMOPT_TIMERFUNCTION)
        multi->on_timer = (curl_multi_timer_callback)value;
    else if (option == CURLMOPT_TIMERDATA)
        multi->timer_data = value;
    else if ((int)option == CURLMOPT_NOTIFYFUNCTION)
        multi->on_notify = (curl_notify_callback)value;
    else if ((int)option == CURLMOPT_NOTIFYDATA)
        multi->notify_data = value;
    return result;
}

HOOK CURLMcode curl_multi_add_handle(CURLM *real, CURL *easy)
{
    struct multi *multi = multi_find(real);
    if (!multi)
        return CALLERS_LIBCURL->multi_add_handle(real, easy);
    struct handle *handle = handle_find(easy);
    if (handle && handle->aside)
        return CURLM_ADDED_ALREADY;
    if (multi->in_callback)
        return CURLM_RECURSIVE_API_CALL;
    // Options may still change, so the transfer is looked at only when it is about to run.
    CURLMcode result = multi->curl->multi_add_handle(real, easy);
    if (result == CURLM_OK && handle) {
        if (handle->multi)
            multi_forget(handle->multi, handle);
        multi_add(multi, handle);
    }
    multi_update_timer(multi);
    return result;
}

HOOK CURLMcode curl_multi_remove_handle(CURLM *real, CURL *easy)
{
    struct multi *multi = multi_find(real);
    if (!multi)
        return CALLERS_LIBCURL->multi_remove_handle(real, easy);
    struct handle *handle = handle_find(easy);
    if (multi->in_callback)
        return CURLM_RECURSIVE_API_CALL;
    if (handle && handle->multi == multi)
        return multi_remove(multi, handle);
    if (handle && handle->aside)
        return CURLM_BAD_EASY_HANDLE;
    CURLMcode result = multi->curl->multi_remove_handle(real, easy);
    multi_update_timer(multi);
    return result;
}

HOOK CURLMsg *curl_multi_info_read(CURLM *real, int *left)
{
    struct multi *multi = multi_find(real);
    if (!multi)
        return CALLERS_LIBCURL->multi_info_read(real, left);
    if (multi->in_callback) {
        *left = 0;
        return NULL;
    }
    CURLMsg *message = multi->curl->multi_info_read(real, left);
    struct handle *handle = message ? handle_find(message->easy_handle) : NULL;
    if (handle && handle->job && handle->job->phase != JOB_DONE) {
        multi_let_go(multi, handle);
        message->data.result = job_original_ended(handle->job, message->data.result);
    }
    if (!message && multi->finished) {
        message = &multi->finished->completion;
        multi_let_go(multi, multi->finished->job->handle);
    }
    for (const struct shunt *shunt = multi->finished; shunt; shunt = shunt->next)
        ++*left;
    return message;
}

static size_t count_aside(const struct multi *multi)
{
    size_t count = 0;
    for (const struct handle *handle = multi->members; handle; handle = handle->next)
        count += handle->aside;
    return count;
}

HOOK CURL **curl_multi_get_handles(CURLM *real)
{
    const struct multi *multi = multi_find(real);
    const struct libcurl *curl = multi ? multi->curl : CALLERS_LIBCURL;
    CURL **theirs = curl->multi_get_handles ? curl->multi_get_handles(real) : NULL;
    size_t aside = multi && theirs ? count_aside(multi) : 0, count = 0;
    if (aside == 0)
        return theirs;
    while (theirs[count])
        count++;
    // The program frees it with curl_free, and padding a string is the one way to allocate for that.
    CURL **all = (CURL **)curl->maprintf("%*s", (int)((count + aside + 1) * sizeof(CURL *)), "");
    if (all) {
        memcpy(all, theirs, count * sizeof(CURL *));
        for (const struct handle *handle = multi->members; handle; handle = handle->next)
            if (handle->aside)
                all[count++] = handle_easy(handle);
        all[count] = NULL;
    }
    curl->free(theirs);
    return all;
}

HOOK CURLMcode curl_multi_get_offt(CURLM *real, CURLMinfo_offt info, curl_off_t *value)
{
    const struct multi *multi = multi_find(real);
    const struct libcurl *curl = multi ? multi->curl : CALLERS_LIBCURL;
    CURLMcode result = curl->multi_get_offt ? curl->multi_get_offt(real, info, value) : CURLM_UNKNOWN_OPTION;
    if (!multi || result != CURLM_OK)
        return result;
    if (info == CURLMINFO_XFERS_CURRENT)
        *value += (curl_off_t)count_aside(multi);
    else if (info == CURLMINFO_XFERS_RUNNING)
        *value += multi_count_running(multi);
    else if (info == CURLMINFO_XFERS_DONE)
        *value += (curl_off_t)count_aside(multi) - multi_count_running(multi);
    else if (info == CURLMINFO_XFERS_ADDED)
        *value -= multi->added_twice;
    return result;
}

static CURLMcode set_notification(CURLM *real, const struct libcurl *callers, unsigned notification, bool enable)
{
    struct multi *multi = multi_find(real);
    const struct libcurl *curl = multi ? multi->curl : callers;
    if (!curl->multi_notify_enable)
        return CURLM_UNKNOWN_OPTION;
    CURLMcode result = (enable ? curl->multi_notify_enable : curl->multi_notify_disable)(real, notification);
    if (multi && result == CURLM_OK && notification <= CURLMNOTIFY_EASY_DONE)
        multi->notifications = (multi->notifications & ~(1U << notification)) | (unsigned)enable << notification;
    return result;
}

HOOK CURLMcode curl_multi_notify_enable(CURLM *real, unsigned notification)
{
    return set_notification(real, CALLERS_LIBCURL, notification, true);
}

HOOK CURLMcode curl_multi_notify_disable(CURLM *real, unsigned notification)
{
    return set_notification(real, CALLERS_LIBCURL, notification, false);
}
