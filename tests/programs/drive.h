// The ways in which programs run transfers, with checks of what the multi interface tells them.
#pragma once

#include "tests/programs/job.h"

// A loop that has slept this long has missed an event: no test keeps a server silent for as long.
enum { STALL_MS = 20000 };

// Lives from one line of a script to the next, so that connections are reused. Starts as zero.
struct driver {
    CURLM *multi;
    const char *kind;
    struct job **jobs;
    size_t count;
    long ever_added;
    bool notified, stuck, removing;
    const char *idle_breach; // found while no job was there to be told
    // The socket interface
    int epoll, sockets;
    long deadline_ms; // -1: no timer is set
};

// Runs the jobs to their end, as the first one's spec says.
void drive(struct driver *driver, struct job **jobs, size_t count);
void driver_close(struct driver *driver);
bool libcurl_is_new(void);

// Shared with drive_socket.c
void driver_expect(struct driver *driver, bool condition, const char *what);
struct job *driver_job(const struct driver *driver, const CURL *easy);
void socket_attach(struct driver *driver);
void socket_detach(struct driver *driver);
// Waits for an event or the timer, and returns the descriptor to act on or CURL_SOCKET_TIMEOUT.
curl_socket_t socket_wait(struct driver *driver, int most_ms, int *events);
