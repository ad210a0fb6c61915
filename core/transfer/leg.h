// One HTTP request that a transfer asks its driver to make, and what came of it.
#pragma once

#include "core/base/process.h"
#include "core/s3/response.h"

enum flow { FLOW_GO, FLOW_PAUSE, FLOW_STOP };
enum leg_state { LEG_IDLE, LEG_RUNNING, LEG_DONE };
enum leg_method { LEG_GET, LEG_HEAD, LEG_PUT, LEG_POST, LEG_DELETE };
enum { LEG_NOT_SENT = -1, MESSAGE_SIZE = 256 };

struct leg {
    enum leg_method method;
    struct text url;
    struct headers headers;
    micros timeout; // 0 for a leg that carries payload: it runs under the program's own low-speed limit
    // The driver must not repeat it on a fresh connection, as HTTP clients do: the server may be acting on the first.
    bool only_once;
    uint64_t body_length;
    bool (*supply)(void *owner, uint64_t offset, char *into, size_t length);
    // Takes the body of a success; otherwise it is kept in the response. After FLOW_PAUSE the same bytes come again.
    enum flow (*sink)(void *owner, const char *bytes, size_t length);
    void *owner;

    enum leg_state state;
    int error; // 0, LEG_NOT_SENT, or the driver's code
    bool was_sent, timed_out;
    bool connection_was_stale; // a kept one closed under it, which says nothing of the fabric
    char message[MESSAGE_SIZE];
    micros duration;
    struct response response;
    void *wire; // the driver's
};

const char *leg_method_name(enum leg_method method);
// The driver hands each piece of the response's body to this.
enum flow leg_receive(struct leg *leg, const char *bytes, size_t length);
// Ended with a whole 2xx response.
bool leg_succeeded(const struct leg *leg);
// The server may have acted on it, and we have not heard how.
bool leg_went_unanswered(const struct leg *leg);
// Ended in a way that the same request might not.
bool leg_worth_repeating(const struct leg *leg);
