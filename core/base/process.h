// Being a guest in someone else's process: locks that survive fork, descriptors, threads and the clock.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)
#define GIB ((uint64_t)1 << 30)

// Monotonic time, in microseconds.
typedef int64_t micros;
#define MILLISECOND ((micros)1000)
#define SECOND ((micros)1000000)
#define NEVER INT64_MAX
micros clock_now(void);

// Every process-wide lock, outermost first: a holder takes only later ones. fork takes them all, in this order.
enum lock {
    LOCK_HANDLES,
    LOCK_LIBCURLS,
    LOCK_LOOPS,
    LOCK_ENDPOINTS,
    LOCK_CREDENTIALS,
    LOCK_BUFFERS,
    LOCK_GPU,
    LOCK_POOL,
    LOCK_REGIONS,
    LOCK_RAILS,
    LOCK_LISTENER,
    LOCK_REPORT,
    LOCK_LOG,
    LOCK_COUNT
};
void lock_take(enum lock lock);
void lock_drop(enum lock lock);

// Differs in a forked child. State stamped with another epoch is the parent's: forget it, never clean it up.
unsigned process_epoch(void);
// Grows with each fork, in the parent too, once any lock has been taken.
unsigned process_forks(void);

// Starts a named, detached thread with every signal blocked.
bool thread_start(const char *name, void *(*run)(void *), void *argument);

// Programs and shells hard-code the descriptors below this.
enum { FIRST_OWN_DESCRIPTOR = 10 };

// Returns the descriptor moved out of the low range and close-on-exec, or -1 with it closed.
int descriptor_move_high(int descriptor);

// Occupies the free low descriptors while a library opens its own.
struct low_descriptors {
    int held[FIRST_OWN_DESCRIPTOR];
    int count;
};
void low_descriptors_hold(struct low_descriptors *low);
void low_descriptors_release(struct low_descriptors *low);
