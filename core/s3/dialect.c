#include "core/s3/dialect.h"

#include "core/s3/url.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const rdma_headers[] = {"x-amz-rdma-*", "x-amz-rc-rdma-*", "x-rdma-*", NULL};

static uint64_t gid_half(const struct ticket *ticket, size_t half)
{
    uint64_t bytes;
    memcpy(&bytes, ticket->gid + half * sizeof bytes, sizeof bytes);
    return be64toh(bytes);
}

static void format_descriptor(const struct ticket *ticket, char token[TOKEN_SIZE])
{
    (void)snprintf(token, TOKEN_SIZE, "%016" PRIx64 ":%08x:%08x:%04x:%06x:1:%016" PRIx64 "%016" PRIx64, ticket->address,
                   (unsigned)ticket->length, ticket->rkey, ticket->lid, ticket->target & 0xffffff, gid_half(ticket, 0),
                   gid_half(ticket, 1));
}

static void format_suffixed(const struct ticket *ticket, char token[TOKEN_SIZE])
{
    format_descriptor(ticket, token);
    size_t used = strlen(token);
    (void)snprintf(token + used, TOKEN_SIZE - used, ":%016" PRIx64 ":%016" PRIx64, ticket->address, ticket->length);
}

static void format_listener(const struct ticket *ticket, char token[TOKEN_SIZE])
{
    (void)snprintf(token, TOKEN_SIZE, "%016" PRIx64 "%016" PRIx64 ":%04x:%08x:%016" PRIx64 ":%016" PRIx64,
                   gid_half(ticket, 0), gid_half(ticket, 1), ticket->port, ticket->rkey, ticket->address,
                   ticket->length);
}

// The count is a header of its own, which some servers leave out.
static bool parse_status_reply(const char *reply, const struct headers *headers, uint64_t *status, uint64_t *count)
{
    const char *transferred = headers_get(headers, "x-amz-rdma-bytes-transferred");
    return number_parse(reply, status) && (!transferred || number_parse(transferred, count));
}

// Three decimal digits, a colon and sixteen hex digits.
static bool parse_counted_reply(const char *reply, const struct headers *headers, uint64_t *status, uint64_t *count)
{
    (void)headers;
    const char *cursor = reply;
    if (!number_take(&cursor, status) || cursor != reply + 3 || *cursor++ != ':' ||
        strspn(cursor, "0123456789abcdefABCDEF") != 16 || cursor[16])
        return false;
    *count = strtoull(cursor, NULL, 16);
    return true;
}

static const struct dialect dialects[DIALECT_COUNT] = {
    [DIALECT_CUOBJ] = {DIALECT_CUOBJ, TRANSPORT_DC, "x-amz-rdma-token", format_descriptor, "x-amz-rdma-reply",
                       parse_status_reply, false},
    [DIALECT_CUOBJ_SUFFIX] = {DIALECT_CUOBJ_SUFFIX, TRANSPORT_DC, "x-amz-rdma-token", format_suffixed,
                              "x-amz-rdma-reply", parse_status_reply, false},
    [DIALECT_DELL] = {DIALECT_DELL, TRANSPORT_DC, "x-rdma-info", format_descriptor, "x-amz-rdma-reply",
                      parse_status_reply, true},
    [DIALECT_RC] = {DIALECT_RC, TRANSPORT_RC, "x-amz-rc-rdma-token", format_listener, "x-amz-rc-rdma-reply",
                    parse_counted_reply, false},
};

const struct dialect *dialect_get(enum dialect_id id)
{
    if (id == DIALECT_AUTO)
        id = fabric_has_dc() ? DIALECT_CUOBJ : DIALECT_RC;
    return &dialects[id];
}

bool dialect_states_count(const struct dialect *dialect, const struct response *response)
{
    const char *reply = headers_get(&response->headers, dialect->reply_header);
    uint64_t status, count = UINT64_MAX;
    return reply && dialect->parse_reply(reply, &response->headers, &status, &count) && count != UINT64_MAX;
}

enum verdict dialect_judge(const struct dialect *dialect, const struct response *response, uint64_t length)
{
    if (!response->head_complete)
        return VERDICT_FAILED;
    const char *reply = headers_get(&response->headers, dialect->reply_header);
    uint64_t stated = 0, count = length;
    bool readable = reply && dialect->parse_reply(reply, &response->headers, &stated, &count);
    if (response->status == 501 || stated == 501)
        return VERDICT_DECLINED;
    if (response->status == 503 || response->status == 429)
        return VERDICT_BUSY;
    if (response->status >= 500)
        return VERDICT_FAILED;
    if (response->status >= 300)
        return VERDICT_REFUSED;
    if (!reply)
        return VERDICT_UNMARKED;
    bool success = stated == 200 || stated == 204 || stated == 206;
    return readable && success && count == length ? VERDICT_CONFIRMED : VERDICT_FAILED;
}
