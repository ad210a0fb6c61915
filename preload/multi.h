// Our state for one of the program's multi handles. A transfer in our hands is taken out of libcurl's multi handle, and
// the hooks add its sockets, timers and messages to what the program sees.
#pragma once

#include "preload/job.h"

struct multi {
    struct registration registration;
    const struct libcurl *curl;
    struct handle *members, *pending;
    struct shunt *running, *finished;
    struct shunt *next_to_turn;
    struct handle *scout;
    micros scout_deadline;
    int awaiting_scout;
    unsigned depth;     // of calls into libcurl, from whose callbacks a hook may be called
    bool in_callback;   // one that we are making
    bool timer_is_ours; // the program's timer was last set with our transfers in mind
    curl_off_t added_twice;
    int always_ready; // a descriptor, once one is needed

    curl_socket_callback on_socket;
    curl_multi_timer_callback on_timer;
    curl_notify_callback on_notify;
    void *socket_data, *timer_data, *notify_data;
    unsigned notifications; // a bit for each that is enabled
};

static inline CURLM *multi_real(const struct multi *multi)
{
    return multi->registration.key;
}

static inline struct multi *multi_find(const CURLM *real)
{
    return registry_find(REGISTRY_MULTI, real);
}

// Whether anything needs a turn that libcurl does not know of.
static inline bool multi_is_busy(const struct multi *multi)
{
    return multi->running || multi->awaiting_scout > 0;
}

// Take a handle out of libcurl's multi handle and put it back, unseen by the program.
void multi_set_aside(struct multi *multi, struct handle *handle);
bool multi_put_back(struct multi *multi, struct handle *handle);

void multi_add(struct multi *multi, struct handle *handle);
CURLMcode multi_remove(struct multi *multi, struct handle *handle);
// Drops the handle's job from our lists.
void multi_let_go(struct multi *multi, struct handle *handle);
// Drops the handle too, without a word to libcurl.
void multi_forget(struct multi *multi, struct handle *handle);

// Has the job's sockets announced to the program's socket callback.
void multi_listen_to(struct multi *multi, struct shunt *shunt);
// Gives the job turns from now on.
void multi_run(struct multi *multi, struct shunt *shunt);
// Before libcurl gets its turn: looks at the handles that have been added.
void multi_begin_pending(struct multi *multi);
// Gives a turn to each job, or to those that are due.
void multi_turn(struct multi *multi, bool all);
// The transfers that are running outside libcurl's multi handle.
int multi_count_running(const struct multi *multi);
micros multi_wake(const struct multi *multi);
// libcurl's time-out, shortened for our transfers.
CURLMcode multi_timeout(const struct multi *multi, long *milliseconds);
void multi_update_timer(struct multi *multi);
