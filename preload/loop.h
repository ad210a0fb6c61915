// A multi handle of our own, on which one transfer at a time runs its legs. It keeps their connections for the next.
#pragma once

#include "core/base/process.h"
#include "shims/libcurl.h"

#include <poll.h>

enum { LOOP_SOCKETS = 160 };

// A socket as the program's event loop knows it.
struct announcement {
    bool made;
    void *assigned; // by curl_multi_assign
};

struct loop {
    const struct libcurl *curl;
    CURLM *multi;
    uint64_t route;
    micros timer; // when libcurl wants its next turn
    unsigned socket_count;
    struct pollfd sockets[LOOP_SOCKETS];
    struct announcement announcements[LOOP_SOCKETS];
    // Told of each change, where the program drives its multi handle by sockets. `what` is a CURL_POLL_ value.
    void (*announce)(void *listener, curl_socket_t socket, int what, void *assigned);
    void *listener;

    unsigned epoch;
    micros idle_since;
    struct loop *prev, *next;
};

// NULL when too many are in use, or without memory.
struct loop *loop_take(const struct libcurl *curl, uint64_t route);
// Its legs must all have been removed.
void loop_give(struct loop *loop);
// Removes a leg that has not ended.
void loop_cut_short(struct loop *loop, CURL *easy);
// Withdraws every socket from the listener, and tells it of no more.
void loop_fall_silent(struct loop *loop);

// The socket's index, or -1.
int loop_find(const struct loop *loop, curl_socket_t socket);
// Waits for its sockets, until `until` at the latest, and lets libcurl serve those that are ready.
void loop_poll(struct loop *loop, micros until);
void loop_serve(struct loop *loop, curl_socket_t socket, int events);
void loop_serve_timer(struct loop *loop);
// For poll: the time left until then, rounded up, and at most `longest`.
int milliseconds_until(micros when, int longest);
