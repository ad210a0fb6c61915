// What the benchmark's programs share: the payload, the clocks and the line of results.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct usage {
    double cpu_seconds; // all of the process's threads, user and system
    double seconds;
    uint64_t extra_bytes; // peak resident memory beyond the payloads
};

// Zeroed memory whose pages are already there. It comes from malloc, as most programs' does, unless it is to be
// registered. Like the rest of this file, it exits on failure.
char *payload_new(size_t size, bool page_aligned);
// Every eight bytes depend on their place and on the seed, so a misplaced or stale piece cannot pass.
void payload_fill(char *data, size_t size, uint64_t seed);
void payload_check(const char *data, size_t size, uint64_t seed);

struct usage usage_now(void);
struct usage usage_since(struct usage start);
// One JSON object on standard output.
void usage_print(struct usage usage, uint64_t timed_bytes, uint64_t all_bytes);

uint64_t number_argument(const char *text);
