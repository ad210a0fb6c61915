// What the fabric's tests share: a process and a softnic for each test, and a server to move the bytes.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/process.h"
#include "core/base/text.h"
#include "core/fabric/pool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// The fabric and the settings are read once per process, so each test gets its own. Any violation of softnic's rules
// fails the test. With an argument, only tests of that name run.
int run_apart(const struct CMUnitTest *tests, size_t count, const char *only);
// Runs `body` in a child, and returns whether its assertions held.
bool in_child(void (*body)(void *), void *argument);

// Starts again on an empty softnic. Only for a process that has not used one yet.
void softnic_begin(void);
// Checks it for violations, and removes it.
bool softnic_end(void);
void knob(const char *name, const char *value);

// softnic's counters, as softnic-stat names them.
struct counters {
    uint64_t calls, injected_failures, opens, peak_bytes, registration_attempts, live_regions;
    unsigned gid_index, traffic_class, service_level, pkey_index; // of the first device's latest target
};
struct counters counters(void);

// All have the one peer, at 127.0.0.1 unless `server_is_at` came first.
struct grant get_grant(enum transport transport);
struct grant put_grant(enum transport transport);
void server_is_at(const char *host);

struct region *take(size_t size, struct grant grant);
struct ticket open_all(struct region *region);

// The server fills the ticket's range with one value, or checks that it holds that value. False if it is refused.
bool server_writes(const struct ticket *ticket, char value);
bool server_reads(const struct ticket *ticket, char value);
bool holds_only(const char *data, size_t size, char value);

// One small GET, closed as it turned out. Returns the last byte of the address that it came in at, negated if it
// failed.
int get_once(enum transport transport);

// Gives up after a generous while.
#define assert_eventually(condition)                                               \
    for (micros deadline = clock_now() + 60 * SECOND; !(condition); usleep(10000)) \
    assert_true(clock_now() < deadline)

// Checks only under the address sanitizer.
void assert_no_leaks(void);
bool has_thread(const char *name);
// A child that is forked while `grant` is in use gets its own buffer, which this process fills as the server.
void check_forked_child(struct grant grant);
// Every descriptor that `open` leaves behind is above 9 and close-on-exec.
void check_descriptors(void (*open)(void));
