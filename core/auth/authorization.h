// Reads what a SigV4 request says about its own signature.
#pragma once

#include "core/auth/credentials.h"
#include "core/base/reason.h"
#include "core/s3/headers.h"

#include <time.h>

#define SIGV4_ALGORITHM "AWS4-HMAC-SHA256"
#define SIGV4_TERMINATOR "aws4_request"

enum { DAY_LENGTH = 8, TIMESTAMP_LENGTH = 16, HEX_DIGEST_LENGTH = 64, LONGEST_SCOPE_PART = 64 };

// Whose key signs, and for what.
struct scope {
    char key_id[LONGEST_KEY_ID + 1];
    char day[DAY_LENGTH + 1];
    char region[LONGEST_SCOPE_PART + 1], service[LONGEST_SCOPE_PART + 1];
};

struct authorization {
    struct scope scope; // zero-padded, so two can be compared whole
    char signature[HEX_DIGEST_LENGTH + 1];
    const char *signed_names; // as "a;b;c"; points into the header's value and is not terminated
    size_t signed_names_length;
};

// REASON_SIGV2 for any other scheme, REASON_SIGNATURE if it is malformed.
enum reason authorization_parse(const char *value, struct authorization *authorization);

// When the request says it was signed: x-amz-date, or else Date.
bool timestamp_of(const struct headers *headers, time_t *when);
// As 20150830T123600Z.
bool timestamp_format(time_t when, char timestamp[TIMESTAMP_LENGTH + 1]);
