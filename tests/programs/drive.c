#include "tests/programs/drive.h"

#include "tests/programs/must.h"

#include <poll.h>
#include <sys/param.h>

// What libcurl has gained since the oldest headers that this builds with.
enum { MULTI_NOTIFYFUNCTION = CURLOPTTYPE_FUNCTIONPOINT + 18, MULTI_NOTIFYDATA = CURLOPTTYPE_OBJECTPOINT + 19 };
enum { NOTIFY_INFO_READ, NOTIFY_EASY_DONE };
enum { XFERS_CURRENT = 1, XFERS_RUNNING, XFERS_PENDING, XFERS_DONE, XFERS_ADDED };
#define NEWER(type, name, ...) __attribute__((weak)) type newer_##name(__VA_ARGS__) __asm__("curl_multi_" #name)
NEWER(CURLMcode, notify_enable, CURLM *multi, unsigned notification);
NEWER(CURLMcode, get_offt, CURLM *multi, int info, curl_off_t *value);
NEWER(CURLMcode, waitfds, CURLM *multi, struct curl_waitfd *list, unsigned size, unsigned *count);
NEWER(CURL **, get_handles, CURLM *multi);

bool libcurl_is_new(void)
{
    return curl_version_info(CURLVERSION_NOW)->version_num >= 0x081100;
}

void driver_expect(struct driver *driver, bool condition, const char *what)
{
    if (condition)
        return;
    if (driver->count)
        job_breach(driver->jobs[0], what);
    else
        driver->idle_breach = what;
}

struct job *driver_job(const struct driver *driver, const CURL *easy)
{
    for (size_t i = 0; i < driver->count; i++)
        if (driver->jobs[i]->easy == easy)
            return driver->jobs[i];
    return NULL;
}

static long count_jobs(const struct driver *driver, bool also_finished)
{
    long count = 0;
    for (size_t i = 0; i < driver->count; i++)
        count += driver->jobs[i]->seen.added && (also_finished || !driver->jobs[i]->seen.finished);
    return count;
}

static void read_messages(struct driver *driver)
{
    int left = 0;
    for (CURLMsg *message = NULL; (message = curl_multi_info_read(driver->multi, &left));) {
        struct job *job = driver_job(driver, message->easy_handle);
        driver_expect(driver, job && message->msg == CURLMSG_DONE, "a message names a strange handle");
        driver_expect(driver, left < count_jobs(driver, false), "more messages are promised than there are transfers");
        if (!job)
            continue;
        EXPECT(job, !job->seen.finished, "a transfer ended twice");
        job->seen.finished = true;
        job->seen.result = message->data.result;
    }
}

static void on_notify(CURLM *multi, unsigned notification, CURL *easy, void *user)
{
    struct driver *driver = user;
    driver_expect(driver, multi == driver->multi, "the notify callback got a strange multi handle");
    if (notification == NOTIFY_INFO_READ)
        read_messages(driver);
    else
        driver_expect(driver, driver_job(driver, easy), "the notify callback got a strange handle");
    driver->notified |= notification == NOTIFY_EASY_DONE;
}

void driver_close(struct driver *driver)
{
    if (!driver->multi)
        return;
    curl_multi_cleanup(driver->multi);
    if (is(driver->kind, "epoll"))
        socket_detach(driver);
    driver->multi = NULL;
    driver->ever_added = 0;
}

static void driver_open(struct driver *driver, const struct spec *spec)
{
    if (driver->kind != spec->driver)
        driver_close(driver);
    if (driver->multi)
        return;
    if ((is(spec->driver, "notify") || is(spec->driver, "waitfds")) && !libcurl_is_new())
        errx(EXIT_MISUSE, "this driver needs libcurl 8.17");
    driver->kind = spec->driver;
    driver->multi = curl_multi_init();
    if (driver->multi && is(spec->driver, "epoll"))
        socket_attach(driver);
    if (driver->multi && is(spec->driver, "notify")) {
        (curl_multi_setopt)(driver->multi, (CURLMoption)MULTI_NOTIFYFUNCTION, on_notify);
        (curl_multi_setopt)(driver->multi, (CURLMoption)MULTI_NOTIFYDATA, driver);
        newer_notify_enable(driver->multi, NOTIFY_INFO_READ);
        newer_notify_enable(driver->multi, NOTIFY_EASY_DONE);
    }
}

// The sleep that libcurl's documentation prescribes for programs with their own select or poll.
static int allowed_sleep(struct driver *driver, int most_ms, bool has_descriptors)
{
    long wait_ms = -1;
    curl_multi_timeout(driver->multi, &wait_ms);
    return (int)MIN(wait_ms < 0 ? most_ms : MIN(wait_ms, most_ms), has_descriptors ? STALL_MS : 100);
}

static void wait_by_select(struct driver *driver, int most_ms)
{
    fd_set sets[3];
    for (size_t i = 0; i < COUNT(sets); i++)
        FD_ZERO(&sets[i]);
    int highest = -1;
    curl_multi_fdset(driver->multi, &sets[0], &sets[1], &sets[2], &highest);
    int wait_ms = allowed_sleep(driver, most_ms, highest >= 0);
    struct timeval wait = {wait_ms / 1000, wait_ms % 1000 * 1000};
    driver_expect(driver, select(highest + 1, &sets[0], &sets[1], &sets[2], &wait) >= 0, "fdset named a closed socket");
}

static void wait_by_waitfds(struct driver *driver, int most_ms)
{
    struct curl_waitfd wanted[1024];
    struct pollfd list[COUNT(wanted)];
    unsigned count = 0;
    MUST(newer_waitfds(driver->multi, wanted, COUNT(wanted), &count) == CURLM_OK);
    for (unsigned i = 0; i < count; i++) {
        int events =
            (wanted[i].events & CURL_WAIT_POLLIN ? POLLIN : 0) | (wanted[i].events & CURL_WAIT_POLLOUT ? POLLOUT : 0);
        list[i] = (struct pollfd){.fd = wanted[i].fd, .events = (short)events};
    }
    poll(list, count, allowed_sleep(driver, most_ms, count > 0));
}

// Waits, lets libcurl work, and returns its count of running transfers.
static int turn(struct driver *driver, int most_ms)
{
    const struct spec *spec = &driver->jobs[0]->spec;
    long began = now_ms();
    curl_socket_t socket = CURL_SOCKET_BAD;
    int events = 0;
    if (spec->wakeup)
        curl_multi_wakeup(driver->multi);
    if (is(spec->driver, "epoll"))
        socket = socket_wait(driver, most_ms, &events);
    else if (is(spec->driver, "select"))
        wait_by_select(driver, most_ms);
    else if (is(spec->driver, "waitfds"))
        wait_by_waitfds(driver, most_ms);
    else if (is(spec->driver, "wait"))
        curl_multi_wait(driver->multi, NULL, 0, most_ms, NULL);
    else
        curl_multi_poll(driver->multi, NULL, 0, most_ms, NULL);
    driver->stuck = now_ms() - began >= STALL_MS - 1;
    driver_expect(driver, !driver->stuck, "the event loop was left asleep");
    began = spec->wakeup ? began : now_ms();
    int running = -1;
    CURLMcode result = is(spec->driver, "epoll") ? curl_multi_socket_action(driver->multi, socket, events, &running)
                                                 : curl_multi_perform(driver->multi, &running);
    driver->stuck |= result != CURLM_OK;
    driver_expect(driver, result == CURLM_OK || result == CURLM_OUT_OF_MEMORY, "the multi handle failed");
    driver_expect(driver, !spec->prompt_ms || now_ms() - began <= spec->prompt_ms, "the event loop was blocked");
    return running;
}

static long multi_count(struct driver *driver, int info)
{
    curl_off_t value = -1;
    newer_get_offt(driver->multi, info, &value);
    return value;
}

static void check_counts(struct driver *driver, int running)
{
    driver_expect(driver, running == count_jobs(driver, false), "the running count is wrong");
    if (!libcurl_is_new())
        return;
    driver_expect(driver, multi_count(driver, XFERS_CURRENT) == count_jobs(driver, true), "XFERS_CURRENT is wrong");
    driver_expect(driver, multi_count(driver, XFERS_RUNNING) + multi_count(driver, XFERS_PENDING) == running,
                  "XFERS_RUNNING is wrong");
    driver_expect(driver, multi_count(driver, XFERS_ADDED) == driver->ever_added, "XFERS_ADDED is wrong");
    CURL **handles = newer_get_handles(driver->multi);
    long listed = 0;
    for (; handles && handles[listed]; listed++)
        driver_expect(driver, driver_job(driver, handles[listed]), "get_handles lists a strange handle");
    driver_expect(driver, !handles || listed == count_jobs(driver, true), "get_handles leaves a handle out");
    curl_free(handles);
}

static void remove_job(struct driver *driver, struct job *job)
{
    driver->removing = true;
    if (job->seen.added)
        EXPECT(job, curl_multi_remove_handle(driver->multi, job->easy) == CURLM_OK, "a handle could not be removed");
    driver->removing = false;
    job->seen.added = false;
}

static void mark_abandoned(struct job *job)
{
    job->seen.abandoned |= !job->seen.finished;
    job->seen.finished = true;
    job->seen.added = false;
}

static void abandon(struct driver *driver, struct job *job)
{
    if (is(job->spec.midway, "cleanup")) {
        curl_easy_cleanup(job->easy);
        job->easy = NULL;
    }
    // After either, since libcurl 7.88 would reuse the half-read connection of a handle that was never removed.
    if (is(job->spec.midway, "cleanup") || is(job->spec.midway, "cleanup-multi")) {
        driver_close(driver);
        for (size_t i = 0; i < driver->count; i++)
            mark_abandoned(driver->jobs[i]);
        return;
    }
    if (is(job->spec.midway, "duplicate"))
        job->duplicate = curl_easy_duphandle(job->easy);
    remove_job(driver, job);
    mark_abandoned(job);
}

// Every other turn, so that each pause lasts through one. Returns whether a job is still paused.
static bool attend_to_pauses(struct driver *driver, long turns)
{
    bool any = false;
    for (size_t i = 0; i < driver->count; i++) {
        struct job *job = driver->jobs[i];
        if (job->seen.finished)
            continue;
        if (job->seen.pause_wanted && !job->seen.paused)
            job->seen.paused = curl_easy_pause(job->easy, job->seen.pause_wanted) == CURLE_OK;
        job->seen.pause_wanted = 0;
        if (job->spec.remove_after && turns >= job->spec.remove_after)
            abandon(driver, job);
        else if (job->seen.paused && turns % 2 == 0)
            job_awaits_driver(job) ? abandon(driver, job) : job_resume(job);
        any |= job->seen.paused && !job->seen.finished;
    }
    return any;
}

static void add_jobs(struct driver *driver)
{
    for (size_t i = 0; i < driver->count; i++) {
        struct job *job = driver->jobs[i];
        if (job->seen.finished)
            continue;
        CURLMcode result = driver->multi ? curl_multi_add_handle(driver->multi, job->easy) : CURLM_OUT_OF_MEMORY;
        EXPECT(job, result == CURLM_OK || result == CURLM_OUT_OF_MEMORY, "a handle could not be added");
        job->seen.added = result == CURLM_OK;
        job->seen.finished = result != CURLM_OK;
        job->seen.result = result == CURLM_OK ? CURLE_OK : CURLE_OUT_OF_MEMORY;
        driver->ever_added += job->seen.added;
    }
}

static void drive_multi(struct driver *driver)
{
    const struct spec *spec = &driver->jobs[0]->spec;
    if (driver->multi)
        curl_multi_setopt(driver->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, spec->connections);
    add_jobs(driver);
    bool paused = false;
    long turns = 0;
    driver->stuck = false;
    while (count_jobs(driver, false) && !driver->stuck) {
        int running = turn(driver, paused ? 0 : STALL_MS);
        if (spec->messages && !is(spec->driver, "notify"))
            read_messages(driver);
        if (spec->messages && !driver->stuck)
            check_counts(driver, running);
        for (size_t i = 0; !spec->messages && running == 0 && i < driver->count; i++)
            driver->jobs[i]->seen.finished = true;
        paused = attend_to_pauses(driver, ++turns);
    }
    driver_expect(driver, !spec->most_turns || turns <= spec->most_turns, "the event loop was kept spinning");
    for (size_t i = 0; i < driver->count; i++) {
        remove_job(driver, driver->jobs[i]);
        mark_abandoned(driver->jobs[i]);
    }
}

void drive(struct driver *driver, struct job **jobs, size_t count)
{
    if (is(jobs[0]->spec.driver, "easy")) {
        for (size_t i = 0; i < count; i++) {
            if (!jobs[i]->seen.finished)
                jobs[i]->seen.result = curl_easy_perform(jobs[i]->easy);
            jobs[i]->seen.finished = true;
        }
        return;
    }
    driver_open(driver, &jobs[0]->spec);
    driver->jobs = jobs;
    driver->count = count;
    driver_expect(driver, !driver->idle_breach, driver->idle_breach);
    driver->idle_breach = NULL;
    driver->notified = false;
    drive_multi(driver);
    if (is(driver->kind, "notify") && job_succeeded(jobs[0]))
        driver_expect(driver, driver->notified, "the notify callback was not told of a transfer's end");
    driver->count = 0;
}
