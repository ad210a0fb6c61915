// The hooks through which a program waits for a multi handle and gives it its turn.
#include "preload/loop.h"
#include "preload/multi.h"

#include <sys/eventfd.h>
#include <utlist.h>

enum how { BY_PERFORM, BY_SOCKET, BY_ALL_SOCKETS };

static struct shunt *owner_of(const struct multi *multi, curl_socket_t socket)
{
    struct shunt *shunt;
    DL_FOREACH (multi->running, shunt)
        if (shunt->loop && shunt->epoch == process_epoch() && loop_find(shunt->loop, socket) >= 0)
            break;
    return shunt;
}

static CURLMcode drive_libcurl(struct multi *multi, enum how how, curl_socket_t socket, int events, int *running)
{
    if (how == BY_SOCKET)
        return multi->curl->multi_socket_action(multi_real(multi), socket, events, running);
    return (how == BY_PERFORM ? multi->curl->multi_perform : multi->curl->multi_socket_all)(multi_real(multi), running);
}

static CURLMcode drive(struct multi *multi, enum how how, curl_socket_t socket, int events, int *running)
{
    if (multi->in_callback || multi->depth)
        return CURLM_RECURSIVE_API_CALL;
    multi->depth++;
    multi_begin_pending(multi);
    struct shunt *owner = how == BY_SOCKET ? owner_of(multi, socket) : NULL;
    if (owner) {
        multi->in_callback = true;
        loop_serve(owner->loop, socket, events);
        multi->in_callback = false;
        owner->wake = 0;
        socket = CURL_SOCKET_TIMEOUT;
        events = 0;
    }
    // Our jobs go first, so that libcurl's count includes a handle that they have just put back.
    if (multi->running || multi->finished)
        multi_turn(multi, how != BY_SOCKET);
    // A notify callback may have added more.
    multi_begin_pending(multi);
    int theirs = 0;
    CURLMcode result = drive_libcurl(multi, how, socket, events, &theirs);
    if (running)
        *running = theirs + multi_count_running(multi);
    multi->depth--;
    multi_update_timer(multi);
    return result;
}

HOOK CURLMcode curl_multi_perform(CURLM *real, int *running)
{
    struct multi *multi = multi_find(real);
    return multi ? drive(multi, BY_PERFORM, 0, 0, running) : CALLERS_LIBCURL->multi_perform(real, running);
}

HOOK CURLMcode curl_multi_socket_action(CURLM *real, curl_socket_t socket, int events, int *running)
{
    struct multi *multi = multi_find(real);
    return multi ? drive(multi, BY_SOCKET, socket, events, running)
                 : CALLERS_LIBCURL->multi_socket_action(real, socket, events, running);
}

HOOK CURLMcode curl_multi_socket(CURLM *real, curl_socket_t socket, int *running)
{
    struct multi *multi = multi_find(real);
    return multi ? drive(multi, BY_SOCKET, socket, 0, running)
                 : CALLERS_LIBCURL->multi_socket_action(real, socket, 0, running);
}

HOOK CURLMcode curl_multi_socket_all(CURLM *real, int *running)
{
    struct multi *multi = multi_find(real);
    return multi ? drive(multi, BY_ALL_SOCKETS, 0, 0, running) : CALLERS_LIBCURL->multi_socket_all(real, running);
}

HOOK CURLMcode curl_multi_assign(CURLM *real, curl_socket_t socket, void *assigned)
{
    struct multi *multi = multi_find(real);
    struct shunt *owner = multi ? owner_of(multi, socket) : NULL;
    if (!owner)
        return (multi ? multi->curl : CALLERS_LIBCURL)->multi_assign(real, socket, assigned);
    owner->loop->announcements[loop_find(owner->loop, socket)].assigned = assigned;
    return CURLM_OK;
}

HOOK CURLMcode curl_multi_timeout(CURLM *real, long *milliseconds)
{
    const struct multi *multi = multi_find(real);
    return multi ? multi_timeout(multi, milliseconds) : CALLERS_LIBCURL->multi_timeout(real, milliseconds);
}

// Counts our sockets, and stores as many as there is room for.
static unsigned list_sockets(const struct multi *multi, struct curl_waitfd *into, unsigned room)
{
    unsigned count = 0;
    const struct shunt *shunt;
    DL_FOREACH (multi->running, shunt) {
        for (unsigned i = 0; shunt->loop && i < shunt->loop->socket_count; i++, count++) {
            const struct pollfd *socket = &shunt->loop->sockets[i];
            short events = (short)((socket->events & POLLIN ? CURL_WAIT_POLLIN : 0) |
                                   (socket->events & POLLOUT ? CURL_WAIT_POLLOUT : 0));
            if (count < room)
                into[count] = (struct curl_waitfd){socket->fd, events, 0};
        }
    }
    return count;
}

static CURLMcode wait_with_ours(struct multi *multi, __typeof__(curl_multi_wait) *wait, struct curl_waitfd *extra,
                                unsigned extra_count, int timeout, int *ready)
{
    if (multi->in_callback)
        return CURLM_RECURSIVE_API_CALL;
    if (!multi_is_busy(multi) || timeout < 0)
        return wait(multi_real(multi), extra, extra_count, timeout, ready);
    unsigned ours = list_sockets(multi, NULL, 0);
    struct curl_waitfd *all = calloc(extra_count + ours + 1, sizeof *all);
    if (!all)
        return CURLM_OUT_OF_MEMORY;
    for (unsigned i = 0; i < extra_count; i++)
        all[i] = extra[i];
    list_sockets(multi, all + extra_count, ours);
    int allowed = milliseconds_until(multi_wake(multi), timeout);
    CURLMcode result = wait(multi_real(multi), all, extra_count + ours, allowed, ready);
    for (unsigned i = 0; i < extra_count; i++)
        extra[i] = all[i];
    free(all);
    // Programs take no activity as a reason to sleep.
    if (result == CURLM_OK && ready && *ready == 0 && multi_wake(multi) == 0)
        *ready = 1;
    return result;
}

HOOK CURLMcode curl_multi_wait(CURLM *real, struct curl_waitfd extra[], unsigned count, int timeout, int *ready)
{
    struct multi *multi = multi_find(real);
    return multi ? wait_with_ours(multi, multi->curl->multi_wait, extra, count, timeout, ready)
                 : CALLERS_LIBCURL->multi_wait(real, extra, count, timeout, ready);
}

HOOK CURLMcode curl_multi_poll(CURLM *real, struct curl_waitfd extra[], unsigned count, int timeout, int *ready)
{
    struct multi *multi = multi_find(real);
    return multi ? wait_with_ours(multi, multi->curl->multi_poll, extra, count, timeout, ready)
                 : CALLERS_LIBCURL->multi_poll(real, extra, count, timeout, ready);
}

// Some programs wait on descriptors alone, so work that needs no socket is shown as one that is always writable.
static int ready_descriptor(struct multi *multi)
{
    if (multi_wake(multi) > clock_now())
        return -1;
    if (multi->always_ready <= 0)
        multi->always_ready = descriptor_move_high(eventfd(0, EFD_CLOEXEC));
    return multi->always_ready;
}

static void add_to_set(int descriptor, fd_set *set, int *highest)
{
    if (descriptor < 0 || descriptor >= FD_SETSIZE || !set)
        return;
    FD_SET(descriptor, set);
    *highest = descriptor > *highest ? descriptor : *highest;
}

HOOK CURLMcode curl_multi_fdset(CURLM *real, fd_set *readable, fd_set *writable, fd_set *broken, int *highest)
{
    struct multi *multi = multi_find(real);
    CURLMcode result = (multi ? multi->curl : CALLERS_LIBCURL)->multi_fdset(real, readable, writable, broken, highest);
    if (!multi || !multi_is_busy(multi) || result != CURLM_OK)
        return result;
    const struct shunt *shunt;
    DL_FOREACH (multi->running, shunt) {
        for (unsigned i = 0; shunt->loop && i < shunt->loop->socket_count; i++) {
            const struct pollfd *socket = &shunt->loop->sockets[i];
            add_to_set(socket->fd, socket->events & POLLIN ? readable : NULL, highest);
            add_to_set(socket->fd, socket->events & POLLOUT ? writable : NULL, highest);
        }
    }
    add_to_set(ready_descriptor(multi), writable, highest);
    return result;
}

HOOK CURLMcode curl_multi_waitfds(CURLM *real, struct curl_waitfd *fds, unsigned size, unsigned *count)
{
    struct multi *multi = multi_find(real);
    const struct libcurl *curl = multi ? multi->curl : CALLERS_LIBCURL;
    if (!curl->multi_waitfds)
        return CURLM_UNKNOWN_OPTION;
    if (!multi || !multi_is_busy(multi))
        return curl->multi_waitfds(real, fds, size, count);
    unsigned theirs = 0;
    CURLMcode result = curl->multi_waitfds(real, fds, size, &theirs);
    if (result != CURLM_OK && result != CURLM_OUT_OF_MEMORY)
        return result;
    unsigned room = fds && size > theirs ? size - theirs : 0;
    unsigned all = theirs + list_sockets(multi, room ? fds + theirs : NULL, room);
    if (count)
        *count = all;
    return fds && all > size ? CURLM_OUT_OF_MEMORY : CURLM_OK;
}
