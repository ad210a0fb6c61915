// The ways in which servers take a token and say what they did with it.
#pragma once

#include "core/base/settings.h"
#include "core/fabric/region.h"
#include "core/s3/response.h"

// The most that one token may name.
#define TOKEN_LIMIT (((uint64_t)4 << 30) - (64 << 10))

enum { TOKEN_SIZE = 116 };

struct dialect {
    enum dialect_id id;
    enum transport transport;
    const char *token_header;
    void (*format_token)(const struct ticket *ticket, char token[TOKEN_SIZE]);
    const char *reply_header;
    // Reads the status that the reply states, and the byte count if there is one.
    bool (*parse_reply)(const char *reply, const struct headers *headers, uint64_t *status, uint64_t *count);
    bool reply_is_optional;
};

enum verdict {
    VERDICT_CONFIRMED, // the server says that it moved exactly these bytes
    VERDICT_UNMARKED,  // an HTTP success that says nothing about RDMA
    VERDICT_DECLINED,
    VERDICT_BUSY,
    VERDICT_FAILED,
    VERDICT_REFUSED, // a redirect or a client error, which may or may not be about the token
};

// DIALECT_AUTO is settled by the devices, so the fabric must be open.
const struct dialect *dialect_get(enum dialect_id id);
enum verdict dialect_judge(const struct dialect *dialect, const struct response *response, uint64_t length);

bool dialect_states_count(const struct dialect *dialect, const struct response *response);

// Patterns for every header of every dialect.
extern const char *const rdma_headers[];
