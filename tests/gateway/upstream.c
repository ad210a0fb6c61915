#include "tests/gateway/upstream.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#define HOP_BY_HOP "connection content-length expect keep-alive transfer-encoding"

// A connection to the upstream server, used by one request at a time.
struct link {
    CURLM *multi;
    char *received; // libcurl runs only when this is empty, and reads a bounded amount in one run
    size_t capacity;
    struct link *next;
};

// libcurl makes progress only inside drive(), so that neither body gets ahead of its reader.
struct call {
    struct stream stream; // first, so that a stream is its call
    struct request *request;
    struct link *link;
    CURL *easy;
    struct curl_slist *headers;

    const char *unsent;
    size_t unsent_length;
    bool wants_body, body_ended;

    struct reply reply;
    size_t taken, filled;
    bool answered, done;
    CURLcode result;
};

static struct upstream upstream;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct link *idle_links;

void upstream_configure(const struct upstream *given)
{
    upstream = *given;
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static struct link *take_link(void)
{
    pthread_mutex_lock(&lock);
    struct link *link = idle_links;
    if (link)
        idle_links = link->next;
    pthread_mutex_unlock(&lock);
    if (!link) {
        link = must(calloc(1, sizeof *link));
        link->multi = must(curl_multi_init());
    }
    return link;
}

static size_t on_read(char *buffer, size_t size, size_t count, void *context)
{
    struct call *call = context;
    size_t length = MIN(size * count, call->unsent_length);
    call->wants_body = true;
    if (!length)
        return call->body_ended ? 0 : CURL_READFUNC_PAUSE;
    memcpy(buffer, call->unsent, length);
    call->unsent += length;
    call->unsent_length -= length;
    return length;
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct call *call = context;
    struct pool *pool = &call->request->pool;
    char *value = trimmed(pool, line, size * count);
    if (starts_with(value, "HTTP/")) {
        unsigned status = strtoul(strchrnul(value, ' '), NULL, 10);
        call->reply = (struct reply){.status = status, .length = UNKNOWN_LENGTH, .stream = &call->stream};
    } else if (!*value) {
        call->answered = call->reply.status >= 200;
    } else {
        const char *name = strsep(&value, ":");
        const char *text = value ? trimmed(pool, value, strlen(value)) : "";
        if (strcasecmp(name, "content-length") == 0)
            parse_decimal(text, &call->reply.length);
        if (!word_in(name, HOP_BY_HOP, ' '))
            fields_add(pool, &call->reply.headers, name, text);
    }
    return size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct call *call = context;
    struct link *link = call->link;
    size_t length = size * count;
    if (call->filled + length > link->capacity) {
        link->capacity = 2 * (call->filled + length);
        link->received = must(realloc(link->received, link->capacity));
    }
    memcpy(link->received + call->filled, bytes, length);
    call->filled += length;
    return length;
}

static void drive(struct call *call, bool (*enough)(const struct call *call))
{
    CURLM *multi = call->link->multi;
    for (bool first = true; !call->done && !enough(call); first = false) {
        int count;
        if (first)
            curl_easy_pause(call->easy, CURLPAUSE_CONT);
        else
            curl_multi_poll(multi, NULL, 0, 200, NULL);
        curl_multi_perform(multi, &count);
        const CURLMsg *message = curl_multi_info_read(multi, &count);
        call->done = message || is_stopping();
        call->result = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    }
}

static bool is_answered(const struct call *call)
{
    return call->answered;
}

static bool is_hungry(const struct call *call)
{
    return call->answered || (call->wants_body && !call->unsent_length);
}

static bool has_bytes(const struct call *call)
{
    return call->filled;
}

static ssize_t next_bytes(struct stream *stream, size_t most, const char **bytes)
{
    struct call *call = (struct call *)stream;
    if (call->taken == call->filled) {
        call->taken = call->filled = 0;
        drive(call, has_bytes);
        if (!call->filled)
            return call->result == CURLE_OK ? 0 : -1;
    }
    size_t length = MIN(most, call->filled - call->taken);
    *bytes = call->link->received + call->taken;
    call->taken += length;
    return (ssize_t)length;
}

static void add_header(struct call *call, const char *line)
{
    call->headers = must(curl_slist_append(call->headers, line));
}

static void sign_own_request(struct call *call)
{
    struct pool *pool = &call->request->pool;
    curl_easy_setopt(call->easy, CURLOPT_AWS_SIGV4, pool_format(pool, "aws:amz:%s:s3", upstream.region));
    curl_easy_setopt(call->easy, CURLOPT_USERNAME, upstream.key_id);
    curl_easy_setopt(call->easy, CURLOPT_PASSWORD, upstream.secret);
    add_header(call, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
    if (upstream.session_token)
        add_header(call, pool_format(pool, "x-amz-security-token: %s", upstream.session_token));
}

static void copy_headers(struct call *call)
{
    struct request *request = call->request;
    for (const struct field *header = request->headers; header; header = header->next)
        if (!word_in(header->name, HOP_BY_HOP, ' '))
            add_header(call,
                       pool_format(&request->pool, *header->value ? "%s: %s" : "%s;%s", header->name, header->value));
    if (!request_header(request, "accept"))
        add_header(call, "Accept:");
    // So that a refusal comes before the body is taken from the client, and cannot be lost in a reset.
    add_header(call, request->length ? "Expect: 100-continue" : "Expect:");
}

static void configure(struct call *call)
{
    struct request *request = call->request;
    CURL *easy = call->easy;
    (request->own ? sign_own_request : copy_headers)(call);
    curl_easy_setopt(easy, CURLOPT_URL, upstream.url);
    if (request->own) // libcurl signs the URL, not the target
        curl_easy_setopt(easy, CURLOPT_URL, pool_format(&request->pool, "%s%s", upstream.url, request->target));
    curl_easy_setopt(easy, CURLOPT_REQUEST_TARGET, request->target);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 10L);
    curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 10000L);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)(128 * KIB));
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)(256 * KIB));
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy, CURLOPT_READDATA, call);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    if (getenv("CURL_CA_BUNDLE"))
        curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("CURL_CA_BUNDLE"));
    if (same(request->method, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (request->length || same(request->method, "PUT") || request_header(request, "content-length")) {
        curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->length); // -1 if unknown
    }
}

static void take_reply(struct call *call)
{
    if (call->answered) {
        call->request->reply = call->reply;
        if (call->reply.status == 204 || call->reply.status == 304)
            call->request->reply.length = 0;
    } else if (call->done) {
        reply_error(call->request, 502, "BadGateway", curl_easy_strerror(call->result));
    }
}

// An answer that comes before the end of the body is a refusal. A success waits for finish(), as from any back end.
static void take_refusal(struct call *call)
{
    if (!call->answered || call->reply.status >= 300)
        take_reply(call);
}

static void begin(struct request *request)
{
    struct call *call = pool_alloc(&request->pool, sizeof *call);
    *call = (struct call){{next_bytes, .file = -1}, request, take_link(), .easy = must(curl_easy_init())};
    request->backend_state = call;
    configure(call);
    curl_multi_add_handle(call->link->multi, call->easy);
    if (request->length) {
        drive(call, is_hungry);
        take_refusal(call);
    }
}

static void write_body(struct request *request, const char *bytes, size_t length)
{
    struct call *call = request->backend_state;
    call->unsent = bytes;
    call->unsent_length = length;
    drive(call, is_hungry);
    call->unsent_length = 0;
    take_refusal(call);
}

static void finish(struct request *request)
{
    struct call *call = request->backend_state;
    call->body_ended = true;
    drive(call, is_answered);
    take_reply(call);
}

static void release(struct request *request)
{
    struct call *call = request->backend_state;
    curl_multi_remove_handle(call->link->multi, call->easy);
    curl_easy_cleanup(call->easy);
    curl_slist_free_all(call->headers);
    pthread_mutex_lock(&lock);
    LL_PREPEND(idle_links, call->link);
    pthread_mutex_unlock(&lock);
}

const struct backend upstream_backend = {begin, write_body, finish, release};
