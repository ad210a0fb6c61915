#include "preload/scout.h"

#include "preload/glance.h"

#include <utlist.h>

#define LONGEST_WAIT (200 * MILLISECOND)

// After that the buckets' own histories decide, and small objects never wait again.
static atomic_bool has_scouted;

static bool awaits_its_length(const struct handle *handle)
{
    const struct job *job = handle->job;
    if (!job)
        return handle->glance == GLANCE_WAITING;
    return job->phase == JOB_ORIGINAL && job->is_whole && job->may_take_over && !job->payload_began;
}

void scout_consider(struct multi *multi, struct handle *handle)
{
    if (!multi->pending || multi->scout || has_scouted || !awaits_its_length(handle))
        return;
    multi->scout = handle;
    multi->scout_deadline = clock_now() + LONGEST_WAIT;
}

bool scout_holds_back(struct multi *multi, struct handle *handle)
{
    if (!multi->scout || !is_whole_download_from_endpoint(&handle->options))
        return false;
    has_scouted = true;
    multi_set_aside(multi, handle);
    handle->awaits_scout = true;
    multi->awaiting_scout++;
    return true;
}

micros scout_wake(const struct multi *multi)
{
    if (multi->awaiting_scout == 0)
        return NEVER;
    return multi->scout && awaits_its_length(multi->scout) ? multi->scout_deadline : 0;
}

void scout_release(struct multi *multi)
{
    if (multi->awaiting_scout > 0 && scout_wake(multi) > clock_now())
        return;
    multi->scout = NULL;
    struct handle *handle, *next;
    DL_FOREACH_SAFE (multi->members, handle, next) {
        if (handle->awaits_scout && multi_put_back(multi, handle)) {
            multi_forget(multi, handle);
            multi_add(multi, handle);
        }
    }
}
