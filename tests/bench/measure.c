#include "tests/bench/measure.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Atomic uint64_t payload_bytes;

char *payload_new(size_t size, bool page_aligned)
{
    char *data = page_aligned ? valloc(size) : malloc(size);
    if (!data)
        err(1, "a payload of %zu bytes", size);
    explicit_bzero(data, size);
    payload_bytes += size;
    return data;
}

static uint64_t word_at(size_t offset, uint64_t seed)
{
    return (offset + (seed << 40) + 1) * 0x9e3779b97f4a7c15;
}

void payload_fill(char *data, size_t size, uint64_t seed)
{
    size_t whole = size & ~(size_t)7;
    for (size_t at = 0; at < whole; at += 8)
        memcpy(data + at, &(uint64_t){word_at(at, seed)}, 8);
    memcpy(data + whole, &(uint64_t){word_at(whole, seed)}, size - whole);
}

void payload_check(const char *data, size_t size, uint64_t seed)
{
    size_t at = 0;
    while (size - at >= 8 && memcmp(data + at, &(uint64_t){word_at(at, seed)}, 8) == 0)
        at += 8;
    if (size - at >= 8 || memcmp(data + at, &(uint64_t){word_at(at, seed)}, size - at) != 0)
        errx(1, "wrong bytes at offset %zu of %zu", at, size);
}

static double clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// getrusage's peak is no use: it starts at that of whichever program started this one.
static uint64_t peak_resident_bytes(void)
{
    uint64_t kib = 0;
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        err(1, "/proc/self/status");
    while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %" SCNu64, &kib) != 1)
        continue;
    fclose(status);
    return kib * 1024;
}

struct usage usage_now(void)
{
    return (struct usage){clock_seconds(CLOCK_PROCESS_CPUTIME_ID), clock_seconds(CLOCK_MONOTONIC), 0};
}

struct usage usage_since(struct usage start)
{
    struct usage now = usage_now();
    uint64_t peak = peak_resident_bytes();
    return (struct usage){now.cpu_seconds - start.cpu_seconds, now.seconds - start.seconds,
                          peak > payload_bytes ? peak - payload_bytes : 0};
}

void usage_print(struct usage usage, uint64_t timed_bytes, uint64_t all_bytes)
{
    printf("{\"cpu_seconds\": %.6f, \"seconds\": %.6f, \"extra_bytes\": %" PRIu64 ", \"timed_bytes\": %" PRIu64
           ", \"all_bytes\": %" PRIu64 "}\n",
           usage.cpu_seconds, usage.seconds, usage.extra_bytes, timed_bytes, all_bytes);
}

uint64_t number_argument(const char *text)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (errno || *text < '0' || *text > '9' || *end)
        errx(2, "'%s' is not a number", text);
    return number;
}
