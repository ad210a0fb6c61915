#include "tests/gateway/control.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/gateway/meter.h"
#include "tests/gateway/own.h"
#include "tests/gateway/sigv4.h"
#include "tests/gateway/stats.h"
#include "tests/gateway/upstream.h"

#define BODY_LIMIT (64 * KIB)

static bool asks(const struct request *request, const char *method, const char *name)
{
    return same(request->method, method) && same(request->path + strlen(CONTROL_PREFIX), name);
}

static const char *body_of(const struct request *request)
{
    return request->control_body ? request->control_body : "";
}

void control_write(struct request *request, const char *bytes, size_t length)
{
    request->http_bytes += length;
    if (request->http_bytes <= BODY_LIMIT)
        request->control_body = pool_format(&request->pool, "%s%.*s", body_of(request), (int)length, bytes);
}

const char *control_set_faults(struct pool *pool, const char *text)
{
    bool upstream = backend == &upstream_backend;
    const char *problem = faults_set(pool, text, upstream);
    if (!problem && upstream && faults_include(FAULT_VERSIONED) && !own_enable_versioning())
        return "the upstream server would not turn versioning on";
    return problem;
}

static const char *add_key(struct request *request)
{
    char *rest = pool_format(&request->pool, "%s", body_of(request));
    const char *words[3];
    for (size_t i = 0; i < COUNT(words); i++)
        words[i] = strtok_r(rest, " \t\r\n", &rest);
    if (!words[1])
        return "expected: ID SECRET [SESSION-TOKEN]";
    sigv4_add_key(words[0], words[1], words[2]);
    return NULL;
}

static void note_redirected(struct request *request)
{
    stats_add(REDIRECTED_REQUESTS, 1);
    stats_add(REDIRECTED_TOKENS, token_find(request->headers) != NULL);
    reply_error(request, 404, "NoSuchKey", "The request followed a redirect.");
}

void control_finish(struct request *request)
{
    const char *problem = NULL;
    reply_empty(request, 204);
    meters_read();
    if (starts_with(request->path, CONTROL_PREFIX "redirected"))
        note_redirected(request);
    else if (request->http_bytes > BODY_LIMIT)
        problem = "the body is longer than 64 KiB";
    else if (asks(request, "GET", "stats"))
        stats_reply_counters(request);
    else if (asks(request, "GET", "requests"))
        stats_reply_log(request);
    else if (asks(request, "POST", "reset"))
        stats_reset();
    else if (asks(request, "PUT", "faults"))
        problem = control_set_faults(&request->pool, body_of(request));
    else if (asks(request, "POST", "keys"))
        problem = add_key(request);
    else if (!asks(request, "POST", "restart"))
        problem = "no such control path, or the wrong method for it";
    if (problem)
        reply_text(request, 400, "text/plain", pool_format(&request->pool, "%s\n", problem));
}

void control_release(struct request *request)
{
    if (asks(request, "POST", "restart"))
        sigqueue(getpid(), SIGUSR1, (union sigval){.sival_int = (int)request_number(request, "down", 0)});
}
