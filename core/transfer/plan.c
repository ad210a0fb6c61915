#include "core/transfer/plan.h"

#include <sys/param.h>

// About how many bytes one core copies out of a window in a microsecond, and how many must leave HTTP to save one.
enum { RDMA_RATE = 8000, SAVING_RATE = 3500 };
enum { LEAST_DEPTH = 2 };
#define PAGE (4 * KIB)
#define ALWAYS_PAYS (32 * MIB)
#define PREFERRED_PART (8 * MIB)

unsigned plan_depth(micros delay, size_t window)
{
    // Beside what the delay takes, one window is on the wire and one is with the program.
    return (unsigned)((uint64_t)MIN(delay, SECOND) * RDMA_RATE / window) + LEAST_DEPTH;
}

micros plan_delay(micros duration, size_t length)
{
    return duration - (micros)(length / RDMA_RATE);
}

size_t plan_window(uint64_t remaining, size_t window)
{
    if (remaining <= window)
        return remaining;
    return remaining < 2 * (uint64_t)window ? MIN(roundup(remaining / 2, PAGE), window) : window;
}

bool plan_second_wait_pays(uint64_t length, micros wait)
{
    return length >= ALWAYS_PAYS || length / SAVING_RATE >= (uint64_t)wait;
}

uint64_t plan_guess(uint64_t likely_size, size_t window)
{
    // Too much wastes a request and a key, and part of a window adds a request.
    return likely_size / 2 / window * window;
}

uint64_t plan_least_part(uint64_t length)
{
    return MAX(SMALLEST_PART, roundup(howmany(length, MOST_PARTS), MIB));
}

uint64_t plan_part(uint64_t length)
{
    return MAX(PREFERRED_PART, plan_least_part(length));
}
