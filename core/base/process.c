#include "core/base/process.h"

#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = PTHREAD_MUTEX_INITIALIZER};
static pthread_once_t fork_watch = PTHREAD_ONCE_INIT;
static unsigned epoch = 1;
static _Atomic unsigned forks;

micros clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static void before_fork(void)
{
    for (int lock = 0; lock < LOCK_COUNT; lock++)
        pthread_mutex_lock(&locks[lock]);
    forks++;
}

static void after_fork(void)
{
    for (int lock = 0; lock < LOCK_COUNT; lock++)
        pthread_mutex_unlock(&locks[lock]);
}

static void after_fork_in_child(void)
{
    epoch++;
    after_fork();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

void lock_take(enum lock lock)
{
    pthread_once(&fork_watch, watch_forks);
    pthread_mutex_lock(&locks[lock]);
}

void lock_drop(enum lock lock)
{
    pthread_mutex_unlock(&locks[lock]);
}

unsigned process_epoch(void)
{
    pthread_once(&fork_watch, watch_forks);
    return epoch;
}

unsigned process_forks(void)
{
    return forks;
}

bool thread_start(const char *name, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}

int descriptor_move_high(int descriptor)
{
    if (descriptor < 0)
        return -1;
    if (descriptor >= FIRST_OWN_DESCRIPTOR) {
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
        return descriptor;
    }
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, FIRST_OWN_DESCRIPTOR);
    close(descriptor);
    return moved;
}

void low_descriptors_hold(struct low_descriptors *low)
{
    low->count = 0;
    for (int held; (held = open("/", O_PATH | O_CLOEXEC)) >= 0; low->held[low->count++] = held) {
        if (held >= FIRST_OWN_DESCRIPTOR || low->count == FIRST_OWN_DESCRIPTOR) {
            close(held);
            return;
        }
    }
}

void low_descriptors_release(struct low_descriptors *low)
{
    while (low->count > 0)
        close(low->held[--low->count]);
}
