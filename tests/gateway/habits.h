// How a server treats tokens: the reference behaviour of each dialect, and the habits of real servers.
#pragma once

#include "tests/gateway/request.h"

#define PERSONALITIES "noobaa|versitygw|ceph|aistor|aistor-june|flashblade|versitygw-v3"

// What becomes of a GET whose object is longer than its token.
enum overflow { OVERFLOW_FAILS, OVERFLOW_IS_CUT, OVERFLOW_IS_WRITTEN };

struct habits {
    const char *name;
    enum dialect dialect;
    struct refusal bad_token, failure, too_large;
    struct refusal switched_off; // status 0: the dialect's own decline
    uint64_t largest;            // transfer; 0 for whatever a token can name
    unsigned buffers;            // transfers at once; 0 for any number
    enum overflow overflow;
    bool no_suffix;
    bool no_put_reply, no_put_count;
    bool ranged_reply_is_200;
    bool empty_get_is_plain;
    bool refuses_parts, refuses_unchecked_parts;
    bool refuses_tls;
    bool checks_agent;
    bool ignores_checksums, hides_checksums;
};

bool habits_set_dialect(const char *name);
const struct habits *habits_of(struct pool *pool, const char *personality); // NULL for the dialect's own
