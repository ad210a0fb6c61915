#include "tests/gateway/rdma.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/gateway/habits.h"
#include "tests/gateway/stats.h"

#define CUOBJ_REPLY "x-amz-rdma-reply"
#define CUOBJ_COUNT "x-amz-rdma-bytes-transferred"
#define RC_REPLY "x-amz-rc-rdma-reply"
#define PULL_STEP MIB // stays in the cache while it is hashed and stored
#define LATE_BYTE 0xee

struct late_write {
    struct token token;
    uint64_t delay;
};

static bool refuse(struct request *request, struct refusal refusal, const char *message)
{
    return reply_error(request, refusal.status, refusal.code, message);
}

static bool fail(struct request *request, const char *message)
{
    stats_add(RDMA_FAILURES, 1);
    return refuse(request, request->habits->failure, message);
}

static bool decline(struct request *request)
{
    const struct habits *habits = request->habits;
    const char *message = "RDMA is switched off.";
    stats_add(DECLINES, 1);
    if (habits->switched_off.status)
        return refuse(request, habits->switched_off, message);
    if (request->op == OP_GET) {
        request->declined_inline = habits->dialect != RC;
        return true;
    }
    if (habits->dialect == RC)
        return reply_error(request, 501, "NotImplemented", message);
    reply_error(request, 200, "RDMANotSupported", message);
    reply_header(request, CUOBJ_REPLY, "501");
    return false;
}

static bool has_unexpected_parameter(const struct request *request)
{
    const char *expected = request->op == OP_GET ? "versionId" : "uploadId partNumber";
    for (const struct field *parameter = request->query; parameter; parameter = parameter->next)
        if (!word_in(parameter->name, expected, ' '))
            return true;
    return false;
}

static bool is_unchecked_part(const struct request *request)
{
    for (const struct field *header = request->headers; header; header = header->next)
        if (starts_with(header->name, "x-amz-checksum-crc") || starts_with(header->name, "x-amz-checksum-sha"))
            return false;
    return stats_upload_has_checksums(request_parameter(request, "uploadId"));
}

static bool check_habits(struct request *request)
{
    const struct habits *habits = request->habits;
    const char *agent = request_header(request, "x-amz-rdma-agent");
    if (habits->refuses_tls && request->tls)
        return refuse(request, habits->switched_off, "RDMA is not offered over HTTPS.");
    if (habits->checks_agent && agent && !same(agent, "cuobj"))
        return refuse(request, habits->bad_token, "Unknown RDMA agent.");
    if (request->op == OP_PART &&
        (habits->refuses_parts || (habits->refuses_unchecked_parts && is_unchecked_part(request)))) {
        stats_add(DECLINES, 1);
        return reply_error(request, 501, "NotImplemented", "This part cannot be sent by RDMA.");
    }
    if (habits->largest && request->op != OP_GET && request->token.size > habits->largest)
        return refuse(request, habits->too_large, "The transfer is too large.");
    if (habits->buffers && request->in_flight > habits->buffers)
        return refuse(request, habits->too_large, "No buffer is free.");
    return true;
}

static bool describes_body(const struct request *request)
{
    const char *encoding = request_header(request, "content-encoding");
    return request->length || request_header(request, "content-md5") || request_header(request, "x-amz-trailer") ||
           request_header(request, "x-amz-decoded-content-length") || (encoding && strcasestr(encoding, "aws-chunked"));
}

bool rdma_admit(struct request *request)
{
    enum dialect dialect = request->habits->dialect;
    const char *text = request_header(request, token_header(dialect));
    if (!text || !op_takes_token(request->op) || request->hits.of[FAULT_IGNORE] ||
        (dialect == RC && has_unexpected_parameter(request)))
        return true;
    if (request->hits.of[FAULT_DECLINE])
        return decline(request);
    if (!token_parse(dialect, text, &request->token))
        return refuse(request, request->habits->bad_token, "The RDMA token is malformed.");
    if (describes_body(request))
        return reply_error(request, 400, "InvalidRequest", "A token excludes a body, its framing and Content-MD5.");
    if (!check_habits(request))
        return false;
    request->by_rdma = true;
    if (request->op != OP_GET)
        request->length = request->token.size - (request->hits.of[FAULT_SHORT_READ] != NULL);
    return true;
}

void rdma_pull(struct request *request)
{
    // An RC server dials once for each request, and so reads everything at once.
    uint64_t length = request->length, step = request->token.dialect == RC ? length : MIN(length, PULL_STEP);
    char *buffer = must(malloc(step + 1));
    for (uint64_t offset = 0; offset < length && !request->reply.status; offset += step) {
        size_t count = MIN(step, length - offset);
        if (!token_move(&request->token, false, offset, buffer, count)) {
            fail(request, "The RDMA read failed.");
            break;
        }
        request->rdma_bytes += count;
        stats_add(RDMA_PUT_BYTES, count);
        if (request->hits.of[FAULT_CORRUPT] && offset == 0)
            buffer[count / 2] ^= 1;
        backend->write(request, buffer, count);
    }
    free(buffer);
}

static bool write_span(struct request *request, const char *bytes, uint64_t start, uint64_t end)
{
    if (start >= end)
        return true;
    if (!token_move(&request->token, true, start, (char *)bytes + start, end - start))
        return false;
    request->rdma_bytes += end - start;
    stats_add(RDMA_GET_BYTES, end - start);
    return true;
}

// Writes all but the gap that a fault leaves.
static bool write_payload(struct request *request, const char *bytes, uint64_t length)
{
    const struct hit *const *hit = request->hits.of;
    uint64_t gap = 0, start = length;
    if (hit[FAULT_NO_WRITE]) {
        return true;
    } else if (hit[FAULT_SHORT_WRITE]) {
        gap = MIN(hit[FAULT_SHORT_WRITE]->number, length);
        start = length - gap;
    } else if (hit[FAULT_HOLE]) {
        gap = MIN(hit[FAULT_HOLE]->number, length);
        start = (length - gap) / 2;
    }
    return write_span(request, bytes, 0, start) && write_span(request, bytes, start + gap, length);
}

// Straight from where the back end keeps the bytes, if they lie in one piece.
static bool push(struct request *request, uint64_t length)
{
    struct stream *stream = request->reply.stream;
    const char *bytes;
    ssize_t first = stream->next(stream, length, &bytes);
    if (first <= 0)
        return false;
    if ((uint64_t)first == length)
        return write_payload(request, bytes, length);
    char *whole = memcpy(must(malloc(length)), bytes, first);
    bool written = reply_read(request, whole + first, length - first) == (ssize_t)length - first &&
                   write_payload(request, whole, length);
    free(whole);
    return written;
}

static void *write_late(void *argument)
{
    struct late_write *late = argument;
    char *junk = memset(must(malloc(late->token.size)), LATE_BYTE, late->token.size);
    nap(late->delay);
    stats_add(token_move(&late->token, true, 0, junk, late->token.size) ? LATE_WRITES_LANDED : LATE_WRITES_REFUSED, 1);
    free(junk);
    free(late);
    return NULL;
}

static bool fail_and_write_late(struct request *request, const struct hit *hit)
{
    struct late_write *late = must(malloc(sizeof *late));
    *late = (struct late_write){request->token, hit->number};
    pthread_t thread;
    if (!same(hit->option, "stall") && pthread_create(&thread, NULL, write_late, late) == 0)
        pthread_detach(thread);
    else
        write_late(late);
    fail(request, "The RDMA write timed out.");
    request->reply.drop = same(hit->option, "reset");
    return false;
}

static bool deliver(struct request *request, uint64_t *count)
{
    const struct habits *habits = request->habits;
    uint64_t length = request->reply.length, room = request->token.size;
    if (request->hits.of[FAULT_LATE_WRITE])
        return fail_and_write_late(request, request->hits.of[FAULT_LATE_WRITE]);
    if (habits->largest && length > habits->largest)
        return refuse(request, habits->too_large, "The transfer is too large.");
    if (length == UNKNOWN_LENGTH || (habits->dialect == RC && length != room) ||
        (length > room && habits->overflow == OVERFLOW_FAILS))
        return fail(request, "The object's length does not suit the token.");
    *count = habits->overflow == OVERFLOW_IS_CUT ? MIN(length, room) : length;
    *count -= *count && request->hits.of[FAULT_SHORT_COUNT];
    if (*count && !push(request, *count))
        return fail(request, "The RDMA write failed.");
    request->reply.stream = NULL;
    request->reply.length = 0;
    return true;
}

static void confirm(struct request *request, uint64_t count)
{
    const struct habits *habits = request->habits;
    struct pool *pool = &request->pool;
    bool put = request->op != OP_GET, no_count = request->hits.of[FAULT_NO_COUNT] || (put && habits->no_put_count);
    if (habits->hides_checksums)
        fields_remove(&request->reply.headers, "x-amz-checksum-");
    if (habits->dialect == DELL || request->hits.of[FAULT_NO_REPLY_HEADER] || (put && habits->no_put_reply))
        return;
    const char *status = pool_format(pool, "%u", habits->ranged_reply_is_200 ? 200 : request->reply.status);
    if (habits->dialect == RC) {
        bool bare = request->hits.of[FAULT_NO_COUNT];
        reply_header(request, RC_REPLY, bare ? status : pool_format(pool, "%s:%016" PRIx64, status, count));
    } else {
        reply_header(request, CUOBJ_REPLY, status);
        reply_header(request, CUOBJ_COUNT, no_count ? NULL : pool_format(pool, "%" PRIu64, count));
    }
}

void rdma_conclude(struct request *request)
{
    uint64_t count = 0;
    if (request->declined_inline)
        reply_header(request, CUOBJ_REPLY, "501");
    if (!request->by_rdma)
        return;
    if (request->op != OP_GET)
        confirm(request, request->length - (request->length && request->hits.of[FAULT_SHORT_COUNT]));
    else if ((request->reply.length || !request->habits->empty_get_is_plain) && deliver(request, &count))
        confirm(request, count);
}

static void replace_header(struct request *request, const char *name, const char *value)
{
    fields_remove(&request->reply.headers, name);
    reply_header(request, name, value);
}

void rdma_garble(struct request *request, const char *how)
{
    bool rc = request->habits->dialect == RC;
    struct reply *reply = &request->reply;
    if (same(how, "text")) {
        replace_header(request, rc ? RC_REPLY : CUOBJ_REPLY, "2x0:%n%s");
    } else if (same(how, "overflow")) { // the true count, to a parser that wraps at 64 bits
        uint64_t count = request->rdma_bytes;
        replace_header(request, rc ? RC_REPLY : CUOBJ_COUNT,
                       rc ? pool_format(&request->pool, "%u:1%016" PRIx64, reply->status, count)
                          : pool_format(&request->pool, "18446744073709551616%020" PRIu64, count));
    } else if (same(how, "twice")) {
        reply_header(request, rc ? RC_REPLY : CUOBJ_REPLY, rc ? "500:0000000000000000" : "500");
    } else if (same(how, "range")) {
        replace_header(request, "Content-Range", "bytes 99999999999999999999-7/-1");
    } else if (same(how, "body")) {
        reply->text = "not the payload";
        reply->length = strlen(reply->text);
        reply->stream = NULL;
    } else {
        reply->raw = "220 this is not HTTP\r\n\r\n";
    }
}
