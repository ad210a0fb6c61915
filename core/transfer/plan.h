// The arithmetic of cutting a payload into requests.
#pragma once

#include "core/base/process.h"

#include <stddef.h>

enum { MOST_PARTS = 10000 };
#define SMALLEST_PART (5 * MIB)

// As few windows in flight as hide the server's delay, so that they stay in cache.
unsigned plan_depth(micros delay, size_t window);
// The part of a request's duration that more requests in flight could hide.
micros plan_delay(micros duration, size_t length);
// The next window's length. It leaves no sliver at the end.
size_t plan_window(uint64_t remaining, size_t window);

// Whether RDMA gains more time than it costs to wait for the server once more, which learning the length first takes.
bool plan_second_wait_pays(uint64_t length, micros wait);
// How much to ask for beside HEAD, where objects only come near this size. It may be 0.
uint64_t plan_guess(uint64_t likely_size, size_t window);

// The least part size that S3's limits allow, and the one to prefer.
uint64_t plan_least_part(uint64_t length);
uint64_t plan_part(uint64_t length);
