#include "preload/loop.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <utlist.h>

// A loop and its connections take about four descriptors, and all of them together get a quarter of the limit.
enum { DESCRIPTORS_PER_LOOP = 16, MOST_LOOPS = 1024, MOST_CONNECTIONS = 64, LONGEST_POLL = 1000 };
#define LONGEST_IDLE (60 * SECOND)

static struct {
    unsigned epoch, count;
    struct loop *idle; // most recently used first
} loops;

int milliseconds_until(micros when, int longest)
{
    micros left = when <= 0 ? 0 : when - clock_now();
    return left <= 0 ? 0 : left >= longest * MILLISECOND ? longest : (int)((left + MILLISECOND - 1) / MILLISECOND);
}

int loop_find(const struct loop *loop, curl_socket_t socket)
{
    for (unsigned i = 0; i < loop->socket_count; i++)
        if (loop->sockets[i].fd == socket)
            return (int)i;
    return -1;
}

static void announce(struct loop *loop, unsigned index, int what)
{
    struct announcement *announcement = &loop->announcements[index];
    bool known = announcement->made;
    announcement->made = loop->announce && what != CURL_POLL_REMOVE;
    if (loop->announce && (known || what != CURL_POLL_REMOVE))
        loop->announce(loop->listener, loop->sockets[index].fd, what, announcement->assigned);
    if (what == CURL_POLL_REMOVE)
        announcement->assigned = NULL;
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *data, void *assigned)
{
    (void)easy, (void)assigned;
    struct loop *loop = data;
    int found = loop_find(loop, socket);
    if (found < 0 && (what == CURL_POLL_REMOVE || loop->socket_count == LOOP_SOCKETS))
        return 0;
    unsigned index = found < 0 ? loop->socket_count++ : (unsigned)found;
    if (found < 0)
        loop->announcements[index] = (struct announcement){0};
    short events = (short)((what & CURL_POLL_IN ? POLLIN : 0) | (what & CURL_POLL_OUT ? POLLOUT : 0));
    loop->sockets[index] = (struct pollfd){socket, events, 0};
    announce(loop, index, what);
    if (what == CURL_POLL_REMOVE) {
        loop->sockets[index] = loop->sockets[--loop->socket_count];
        loop->announcements[index] = loop->announcements[loop->socket_count];
    }
    return 0;
}

static int on_timer(CURLM *multi, long milliseconds, void *data)
{
    (void)multi;
    struct loop *loop = data;
    loop->timer = milliseconds < 0 ? NEVER : milliseconds == 0 ? 0 : clock_now() + milliseconds * MILLISECOND;
    return 0;
}

// libcurl opens a pair of wake-up descriptors in the lowest free places, and old versions let them survive exec.
static CURLM *open_multi(const struct libcurl *curl)
{
    struct low_descriptors low;
    low_descriptors_hold(&low);
    int places[] = {open("/", O_PATH | O_CLOEXEC), open("/", O_PATH | O_CLOEXEC)};
    for (size_t i = 0; i < 2; i++)
        if (places[i] >= 0)
            close(places[i]);
    CURLM *multi = curl->multi_init();
    for (size_t i = 0; multi && i < 2; i++) {
        int flags = places[i] >= 0 ? fcntl(places[i], F_GETFL) : -1;
        if (flags >= 0 && flags & O_NONBLOCK)
            fcntl(places[i], F_SETFD, FD_CLOEXEC);
    }
    low_descriptors_release(&low);
    return multi;
}

static struct loop *loop_new(const struct libcurl *curl, uint64_t route)
{
    struct loop *loop = calloc(1, sizeof *loop);
    if (!loop || !(loop->multi = open_multi(curl))) {
        free(loop);
        return NULL;
    }
    loop->curl = curl;
    loop->route = route;
    loop->timer = NEVER;
    loop->epoch = process_epoch();
    curl->multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl->multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    curl->multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl->multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    curl->multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)MOST_CONNECTIONS);
    return loop;
}

static unsigned most_loops(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur / DESCRIPTORS_PER_LOOP < MOST_LOOPS ? (unsigned)limit.rlim_cur / DESCRIPTORS_PER_LOOP
                                                              : MOST_LOOPS;
}

static void count_one_less(void)
{
    lock_take(LOCK_LOOPS);
    loops.count--;
    lock_drop(LOCK_LOOPS);
}

struct loop *loop_take(const struct libcurl *curl, uint64_t route)
{
    struct loop *loop, *evicted = NULL;
    lock_take(LOCK_LOOPS);
    if (loops.epoch != process_epoch())
        loops = (__typeof__(loops)){.epoch = process_epoch()};
    DL_FOREACH (loops.idle, loop)
        if (loop->curl == curl && loop->route == route)
            break;
    if (loop)
        DL_DELETE(loops.idle, loop);
    bool full = !loop && loops.count >= most_loops();
    if (loops.idle && (full || clock_now() - loops.idle->prev->idle_since > LONGEST_IDLE)) {
        evicted = loops.idle->prev;
        DL_DELETE(loops.idle, evicted);
        loops.count--;
    }
    bool make = !loop && (!full || evicted);
    loops.count += make;
    lock_drop(LOCK_LOOPS);
    if (evicted) {
        evicted->curl->multi_cleanup(evicted->multi);
        free(evicted);
    }
    if (make && !(loop = loop_new(curl, route)))
        count_one_less();
    return loop;
}

void loop_fall_silent(struct loop *loop)
{
    for (unsigned i = 0; i < loop->socket_count; i++)
        announce(loop, i, CURL_POLL_REMOVE);
    loop->announce = NULL;
}

// An old libcurl closes the socket of a handle that is cut short before it says so, which event libraries do not
// survive.
void loop_cut_short(struct loop *loop, CURL *easy)
{
    for (unsigned i = 0; i < loop->socket_count; i++)
        announce(loop, i, CURL_POLL_REMOVE);
    loop->curl->multi_remove_handle(loop->multi, easy);
    for (unsigned i = 0; i < loop->socket_count; i++) {
        short events = loop->sockets[i].events;
        announce(loop, i, (events & POLLIN ? CURL_POLL_IN : 0) | (events & POLLOUT ? CURL_POLL_OUT : 0));
    }
}

void loop_give(struct loop *loop)
{
    loop_fall_silent(loop);
    loop->idle_since = clock_now();
    lock_take(LOCK_LOOPS);
    DL_PREPEND(loops.idle, loop);
    lock_drop(LOCK_LOOPS);
}

void loop_serve(struct loop *loop, curl_socket_t socket, int events)
{
    int running;
    loop->curl->multi_socket_action(loop->multi, socket, events, &running);
}

void loop_serve_timer(struct loop *loop)
{
    if (loop->timer == NEVER || (loop->timer > 0 && loop->timer > clock_now()))
        return;
    loop->timer = NEVER;
    loop_serve(loop, CURL_SOCKET_TIMEOUT, 0);
}

void loop_poll(struct loop *loop, micros until)
{
    struct pollfd polled[LOOP_SOCKETS];
    unsigned count = loop->socket_count;
    int timeout = milliseconds_until(until < loop->timer ? until : loop->timer, LONGEST_POLL);
    // Serving one socket can change the table.
    memcpy(polled, loop->sockets, count * sizeof *polled);
    if ((count == 0 && timeout == 0) || poll(polled, count, timeout) <= 0)
        return;
    for (unsigned i = 0; i < count; i++) {
        short ready = polled[i].revents;
        if (ready && loop->epoch == process_epoch())
            loop_serve(loop, polled[i].fd,
                       (ready & (POLLIN | POLLHUP) ? CURL_CSELECT_IN : 0) | (ready & POLLOUT ? CURL_CSELECT_OUT : 0) |
                           (ready & (POLLERR | POLLNVAL) ? CURL_CSELECT_ERR : 0));
    }
}
