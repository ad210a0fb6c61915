#include "tests/gateway/stats.h"

#include <ctype.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/gateway/xml.h"

#define LOG_LIMIT (256 * MIB)
#define DOCUMENT_LIMIT (64 * KIB)

static const char *const counter_names[COUNTER_COUNT] = {
    [HTTP_PUT_BYTES] = "http_put_bytes",
    [HTTP_GET_BYTES] = "http_get_bytes",
    [RDMA_PUT_BYTES] = "rdma_put_bytes",
    [RDMA_GET_BYTES] = "rdma_get_bytes",
    [REQUESTS] = "requests",
    [TOKEN_REQUESTS] = "token_requests",
    [EMPTY_PUTS] = "empty_puts",
    [CONNECTIONS] = "connections",
    [DECLINES] = "declines",
    [RDMA_FAILURES] = "rdma_failures",
    [SLOW_DOWNS] = "slow_downs",
    [OVERWRITES] = "overwrites",
    [LATE_WRITES_REFUSED] = "late_writes_refused",
    [LATE_WRITES_LANDED] = "late_writes_landed",
    [REDIRECTED_REQUESTS] = "redirected_requests",
    [REDIRECTED_TOKENS] = "redirected_tokens",
    [PEAK_TOKENS_IN_FLIGHT] = "peak_tokens_in_flight",
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t counters[COUNTER_COUNT];
static unsigned plain_in_flight, tokens_in_flight;
static json_t *uploads; // id: whether it declared a checksum algorithm
static FILE *log_stream;
static char *log_text;
static size_t log_length;

void stats_add(enum counter counter, uint64_t amount)
{
    pthread_mutex_lock(&lock);
    counters[counter] += amount;
    pthread_mutex_unlock(&lock);
}

void stats_enter(struct request *request)
{
    pthread_mutex_lock(&lock);
    counters[REQUESTS]++;
    counters[TOKEN_REQUESTS] += request->token_text != NULL;
    request->in_flight = request->token_text ? ++tokens_in_flight : ++plain_in_flight;
    counters[PEAK_TOKENS_IN_FLIGHT] = MAX(counters[PEAK_TOKENS_IN_FLIGHT], tokens_in_flight);
    pthread_mutex_unlock(&lock);
}

// Bytes that are not UTF-8 are logged percent-encoded.
static json_t *text_of(struct request *request, const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    return string ? string : json_string(percent_encode(&request->pool, text, true));
}

static json_t *describe(struct request *request)
{
    json_t *headers = json_object(), *faults = json_array();
    for (const struct field *header = request->headers; header; header = header->next) {
        char *name = percent_encode(&request->pool, header->name, false);
        for (char *c = name; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        json_object_set_new(headers, name, text_of(request, header->value));
    }
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        if (request->hits.of[fault])
            json_array_append_new(faults, json_string(fault_name(fault)));
    return json_pack("{ss so so si sb so so sI sI sI so so}", "op", op_names[request->op], "method",
                     text_of(request, request->method), "target", text_of(request, request->target), "status",
                     request->reply.drop ? 0 : (int)request->reply.status, "has_token", request->token_text != NULL,
                     "token", text_of(request, request->token_text), "range",
                     text_of(request, request_header(request, "range")), "body_bytes", (json_int_t)request->http_bytes,
                     "rdma_bytes", (json_int_t)request->rdma_bytes, "connection", (json_int_t)request->connection,
                     "faults", faults, "headers", headers);
}

void stats_leave(struct request *request)
{
    if (request->settled || !request->in_flight)
        return;
    request->settled = true;
    json_t *entry = describe(request);
    char *line = must(json_dumps(entry, JSON_COMPACT));
    json_decref(entry);
    pthread_mutex_lock(&lock);
    --*(request->token_text ? &tokens_in_flight : &plain_in_flight);
    if (ftell(log_stream) < (long)LOG_LIMIT)
        fprintf(log_stream, "%s\n", line);
    pthread_mutex_unlock(&lock);
    free(line);
}

// An upstream server's reply is a stream, which has to become text before it can be both read and sent on.
static struct field *reply_elements(struct request *request)
{
    struct reply *reply = &request->reply;
    if (reply->stream) {
        char *text = pool_alloc(&request->pool, DOCUMENT_LIMIT + 1);
        ssize_t length = reply_read(request, text, DOCUMENT_LIMIT);
        reply->length = MAX(length, 0);
        reply->text = text;
        reply->stream = NULL;
    }
    return xml_elements(&request->pool, reply->text, reply->length);
}

void stats_track_uploads(struct request *request)
{
    if (!reply_succeeded(request))
        return;
    const char *opened = request->op == OP_CREATE ? fields_get(reply_elements(request), "UploadId") : NULL;
    bool closed =
        request->op == OP_ABORT || (request->op == OP_COMPLETE && fields_get(reply_elements(request), "ETag"));
    pthread_mutex_lock(&lock);
    if (opened)
        json_object_set_new(uploads, opened, json_boolean(request_header(request, "x-amz-checksum-algorithm")));
    if (closed)
        json_object_del(uploads, request_parameter(request, "uploadId"));
    pthread_mutex_unlock(&lock);
}

bool stats_upload_has_checksums(const char *id)
{
    pthread_mutex_lock(&lock);
    bool declared = json_object_get(uploads, id) == json_true();
    pthread_mutex_unlock(&lock);
    return declared;
}

void stats_reset(void)
{
    pthread_mutex_lock(&lock);
    memset(counters, 0, sizeof counters);
    if (log_stream)
        fclose(log_stream);
    free(log_text);
    log_stream = must(open_memstream(&log_text, &log_length));
    if (!uploads)
        uploads = must(json_object());
    pthread_mutex_unlock(&lock);
}

void stats_reply_counters(struct request *request)
{
    json_t *all = json_object();
    pthread_mutex_lock(&lock);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        json_object_set_new(all, counter_names[counter], json_integer((json_int_t)counters[counter]));
    json_object_set_new(all, "open_uploads", json_integer((json_int_t)json_object_size(uploads)));
    json_object_set_new(all, "in_flight", json_integer(plain_in_flight + tokens_in_flight));
    pthread_mutex_unlock(&lock);
    char *text = must(json_dumps(all, 0));
    reply_text(request, 200, "application/json", pool_format(&request->pool, "%s\n", text));
    free(text);
    json_decref(all);
}

void stats_reply_log(struct request *request)
{
    pthread_mutex_lock(&lock);
    fflush(log_stream);
    reply_text(request, 200, "application/x-ndjson", log_text);
    pthread_mutex_unlock(&lock);
}
