// The faults in force, and which of them a request meets. README.md says what each one does.
#pragma once

#include "tests/gateway/util.h"

enum op {
    OP_OTHER,
    OP_GET,
    OP_PUT,
    OP_PART,
    OP_HEAD,
    OP_CREATE,
    OP_COMPLETE,
    OP_ABORT,
    OP_LIST_PARTS,
    OP_DELETE,
    OP_COPY,
    OP_COUNT
};
extern const char *const op_names[OP_COUNT];
bool op_takes_token(enum op op);

enum fault {
    FAULT_DECLINE,
    FAULT_IGNORE,
    FAULT_STATUS,
    FAULT_SLOW_DOWN,
    FAULT_NO_WRITE,
    FAULT_SHORT_WRITE,
    FAULT_HOLE,
    FAULT_SHORT_COUNT,
    FAULT_SHORT_READ,
    FAULT_NO_REPLY_HEADER,
    FAULT_NO_COUNT,
    FAULT_RESET,
    FAULT_CUT,
    FAULT_STALL,
    FAULT_LATE_WRITE,
    FAULT_OVERWRITE,
    FAULT_WEAK_ETAG,
    FAULT_NO_ETAG,
    FAULT_VERSIONED,
    FAULT_NO_ABORT,
    FAULT_NO_CHECKSUM_CHECK,
    FAULT_CORRUPT,
    FAULT_COMPLETE_ERROR,
    FAULT_EXPIRE,
    FAULT_REDIRECT,
    FAULT_HUGE_HEADER,
    FAULT_BAD_REPLY,
    FAULT_DELAY,
    FAULT_PERSONALITY,
    FAULT_FAST_ETAG,
    FAULT_SINK,
    FAULT_COUNT
};
const char *fault_name(enum fault fault);

struct hit {
    const char *value;  // what followed NAME=, or the fault's default
    uint64_t number;    // the same, where it is a number
    const char *option; // the value of the fault's own key, or its default
    uint64_t ordinal;   // how many requests met this fault before
};

struct hits {
    const struct hit *of[FAULT_COUNT]; // NULL for those that the request does not meet
};

// Replaces the faults in force. Returns NULL, or what is wrong with `text`, and then changes nothing.
const char *faults_set(struct pool *pool, const char *text, bool upstream);
bool faults_include(enum fault fault);
void faults_select(struct pool *pool, enum op op, bool has_token, struct hits *hits);
