#include "core/transfer/plan.h"

#include <sys/param.h>

// About what one core can copy out of a window, and what HTTP moves, in bytes per microsecond.
enum { RDMA_RATE = 8000, HTTP_RATE = 2500 };
enum { LEAST_DEPTH = 2, DEPTH_WHEN_UNKNOWN = 3 };
#define PAGE (4 * KIB)
#define CACHED_WINDOW (4 * MIB)
#define ALWAYS_PAYS (32 * MIB)
#define PREFERRED_PART (8 * MIB)

struct pace plan_pace(micros delay, size_t largest_window)
{
    // Beside what the delay takes, one window is on the wire and one is with the program.
    uint64_t waiting = (uint64_t)MIN(delay, SECOND) * RDMA_RATE;
    size_t window = waiting > 4 * CACHED_WINDOW ? largest_window : MIN(largest_window, CACHED_WINDOW);
    return (struct pace){window,
                         delay ? (unsigned)((waiting + window / 2) / window) + LEAST_DEPTH : DEPTH_WHEN_UNKNOWN};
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

bool plan_takeover_pays(uint64_t length, micros wait)
{
    return length >= ALWAYS_PAYS || length / HTTP_RATE >= (uint64_t)wait;
}

uint64_t plan_least_part(uint64_t length)
{
    return MAX(SMALLEST_PART, roundup(howmany(length, MOST_PARTS), MIB));
}

uint64_t plan_part(uint64_t length)
{
    return MAX(PREFERRED_PART, plan_least_part(length));
}
