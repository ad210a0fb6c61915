#include "preload/multi.h"

#include "preload/glance.h"
#include "preload/loop.h"
#include "preload/relay.h"
#include "preload/scout.h"

#include <sys/param.h>
#include <utlist.h>

static void move_to(struct multi *multi, struct shunt *shunt, struct shunt **list)
{
    if (multi->next_to_turn == shunt)
        multi->next_to_turn = shunt->next;
    if (shunt->list)
        DL_DELETE(*shunt->list, shunt);
    shunt->list = list;
    if (list)
        DL_APPEND(*list, shunt);
}

void multi_run(struct multi *multi, struct shunt *shunt)
{
    move_to(multi, shunt, &multi->running);
}

void multi_add(struct multi *multi, struct handle *handle)
{
    handle->multi = multi;
    handle->pending = true;
    DL_APPEND(multi->pending, handle);
}

void multi_let_go(struct multi *multi, struct handle *handle)
{
    if (handle->job && handle->job->shunt)
        move_to(multi, handle->job->shunt, NULL);
}

void multi_forget(struct multi *multi, struct handle *handle)
{
    struct handle **list = handle->pending ? &multi->pending : &multi->members;
    multi_let_go(multi, handle);
    DL_DELETE(*list, handle);
    handle->multi = NULL;
    multi->awaiting_scout -= handle->awaits_scout;
    if (multi->scout == handle)
        multi->scout = NULL;
    handle->pending = handle->aside = handle->awaits_scout = false;
}

CURLMcode multi_remove(struct multi *multi, struct handle *handle)
{
    long unused;
    // Asking for the time-out finds out whether libcurl is in a callback.
    CURLMcode result = handle->aside ? multi->curl->multi_timeout(multi_real(multi), &unused)
                                     : multi->curl->multi_remove_handle(multi_real(multi), handle_easy(handle));
    if (result != CURLM_OK)
        return result;
    if (handle->job)
        job_abandon(handle->job);
    glance_end(handle);
    multi_forget(multi, handle);
    multi_update_timer(multi);
    return CURLM_OK;
}

static void announce(void *listener, curl_socket_t socket, int what, void *assigned)
{
    const struct handle *handle = listener;
    struct multi *multi = handle->multi;
    if (!multi || !multi->on_socket)
        return;
    bool was_in_callback = multi->in_callback;
    multi->in_callback = true;
    multi->on_socket(handle_easy(handle), socket, what, multi->socket_data, assigned);
    multi->in_callback = was_in_callback;
}

void multi_listen_to(struct multi *multi, struct shunt *shunt)
{
    shunt->loop->announce = multi->on_socket ? announce : NULL;
    shunt->loop->listener = shunt->job->handle;
}

void multi_set_aside(struct multi *multi, struct handle *handle)
{
    if (!handle->aside)
        multi->curl->multi_remove_handle(multi_real(multi), handle_easy(handle));
    handle->aside = true;
}

bool multi_put_back(struct multi *multi, struct handle *handle)
{
    handle->aside = multi->curl->multi_add_handle(multi_real(multi), handle_easy(handle)) != CURLM_OK;
    multi->added_twice += !handle->aside;
    return !handle->aside;
}

// An old libcurl hands over what it had kept in here, and goes on after a refusal as if there had been none.
static void resume_original(struct multi *multi, struct job *job)
{
    relay_restore_voice(job);
    CURLcode result = multi->curl->easy_pause(handle_easy(job->handle), job->paused);
    if (result == CURLE_OK)
        return;
    multi_set_aside(multi, job->handle);
    job_original_ended(job, result);
}

// Brings libcurl's multi handle and our lists into line with the job's phase.
static void follow(struct multi *multi, struct job *job, enum job_phase before)
{
    struct shunt *shunt = job->shunt;
    if (job->phase == JOB_ORIGINAL) {
        move_to(multi, shunt, NULL);
        if (before == JOB_HELD)
            resume_original(multi, job);
        else if (!multi_put_back(multi, job->handle))
            job_original_ended(job, CURLE_OUT_OF_MEMORY);
    }
    if (job->phase == JOB_OURS || job->phase == JOB_DONE)
        multi_set_aside(multi, job->handle);
    if (job->phase == JOB_DONE) {
        shunt->completion = (CURLMsg){CURLMSG_DONE, handle_easy(job->handle), {.result = job->result}};
        move_to(multi, shunt, &multi->finished);
    }
}

// Where there is no memory for a job, libcurl is made to fail the transfer, since it must not run it.
static void spoil(struct handle *handle)
{
    HANDLE_SET(handle, CURLU, NULL);
    HANDLE_SET(handle, URL, NULL);
}

void multi_begin_pending(struct multi *multi)
{
    if (multi->scout || multi->awaiting_scout > 0)
        scout_release(multi);
    while (multi->pending) {
        struct handle *handle = multi->pending;
        DL_DELETE(multi->pending, handle);
        DL_APPEND(multi->members, handle);
        handle->pending = false;
        if (scout_holds_back(multi, handle))
            continue;
        bool begun = job_begin(handle);
        scout_consider(multi, handle);
        struct job *job = handle->job;
        if (!begun || (job && job->phase == JOB_DONE && !job->shunt)) {
            spoil(handle);
        } else if (job && job->phase != JOB_ORIGINAL) {
            multi_run(multi, job->shunt);
            follow(multi, job, JOB_OURS);
        }
    }
}

static void notify(struct multi *multi)
{
    // The callback may read messages and remove handles, so the search starts afresh each time.
    for (struct shunt *shunt = multi->finished; shunt && multi->on_notify;) {
        if (shunt->notified) {
            shunt = shunt->next;
            continue;
        }
        shunt->notified = true;
        CURL *easy = shunt->completion.easy_handle;
        if (multi->notifications & 1U << CURLMNOTIFY_EASY_DONE)
            multi->on_notify(multi_real(multi), CURLMNOTIFY_EASY_DONE, easy, multi->notify_data);
        if (multi->notifications & 1U << CURLMNOTIFY_INFO_READ && multi->finished)
            multi->on_notify(multi_real(multi), CURLMNOTIFY_INFO_READ, multi->finished->completion.easy_handle,
                             multi->notify_data);
        shunt = multi->finished;
    }
}

void multi_turn(struct multi *multi, bool all)
{
    for (struct shunt *shunt = multi->running; shunt; shunt = multi->next_to_turn) {
        struct job *job = shunt->job;
        enum job_phase before = job->phase;
        multi->next_to_turn = shunt->next;
        if (!all && job_wake(job) > clock_now())
            continue;
        multi->in_callback = true;
        if (all && shunt->loop && shunt->epoch == process_epoch())
            loop_poll(shunt->loop, 0);
        job_turn(job);
        multi->in_callback = false;
        if (job->phase != before)
            follow(multi, job, before);
    }
    notify(multi);
}

int multi_count_running(const struct multi *multi)
{
    int count = multi->awaiting_scout;
    const struct shunt *shunt;
    DL_FOREACH (multi->running, shunt)
        count += shunt->job->handle->aside;
    return count;
}

micros multi_wake(const struct multi *multi)
{
    micros wake = scout_wake(multi);
    const struct shunt *shunt;
    DL_FOREACH (multi->running, shunt)
        wake = MIN(wake, job_wake(shunt->job));
    return wake;
}

CURLMcode multi_timeout(const struct multi *multi, long *milliseconds)
{
    CURLMcode result = multi->curl->multi_timeout(multi_real(multi), milliseconds);
    if (result == CURLM_OK && multi_is_busy(multi))
        *milliseconds =
            milliseconds_until(multi_wake(multi), *milliseconds < 0 ? INT_MAX : (int)MIN(*milliseconds, INT_MAX));
    return result;
}

void multi_update_timer(struct multi *multi)
{
    long milliseconds;
    if (!multi->on_timer || multi->depth || multi->in_callback || !(multi_is_busy(multi) || multi->timer_is_ours) ||
        multi_timeout(multi, &milliseconds) != CURLM_OK)
        return;
    multi->timer_is_ours = multi_is_busy(multi);
    multi->in_callback = true;
    multi->on_timer(multi_real(multi), milliseconds, multi->timer_data);
    multi->in_callback = false;
}
