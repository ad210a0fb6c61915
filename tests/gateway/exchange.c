#include "tests/gateway/exchange.h"

#include <string.h>

#include "tests/gateway/directory.h"
#include "tests/gateway/habits.h"
#include "tests/gateway/own.h"
#include "tests/gateway/rdma.h"
#include "tests/gateway/sigv4.h"
#include "tests/gateway/stats.h"

static const char *usual_code(uint64_t status)
{
    static const struct refusal usual[] = {{400, "InvalidRequest"},     {403, "AccessDenied"},   {404, "NoSuchKey"},
                                           {412, "PreconditionFailed"}, {501, "NotImplemented"}, {503, "SlowDown"}};
    for (size_t i = 0; i < COUNT(usual); i++)
        if (usual[i].status == status)
            return usual[i].code;
    return "InternalError";
}

static void wait_and_reset(struct request *request, const char *when)
{
    const struct hit *stall = request->hits.of[FAULT_STALL], *reset = request->hits.of[FAULT_RESET];
    if (stall && same(stall->option, when))
        nap(stall->number);
    if (reset && same(reset->value, when)) {
        reply_empty(request, 500);
        request->reply.drop = true;
    }
}

// The faults that answer in the back end's place.
static bool admit(struct request *request)
{
    const struct hit *const *hit = request->hits.of;
    const char *why = "A fault is in force.";
    if (hit[FAULT_EXPIRE])
        return reply_error(request, 403, "ExpiredToken", why);
    if (hit[FAULT_NO_ABORT])
        return reply_error(request, 403, "AccessDenied", why);
    if (hit[FAULT_COMPLETE_ERROR])
        return reply_error(request, 200, hit[FAULT_COMPLETE_ERROR]->option, why);
    if (hit[FAULT_STATUS]) {
        const struct hit *status = hit[FAULT_STATUS];
        return reply_error(request, status->number, status->option ? status->option : usual_code(status->number), why);
    }
    if (hit[FAULT_SLOW_DOWN] && request->in_flight > hit[FAULT_SLOW_DOWN]->number) {
        stats_add(SLOW_DOWNS, 1);
        return reply_error(request, 503, "SlowDown", why);
    }
    if (hit[FAULT_REDIRECT]) {
        reply_error(request, 307, "TemporaryRedirect", why);
        reply_header(request, "Location",
                     pool_format(&request->pool, "%s%s", hit[FAULT_REDIRECT]->value, request->target));
        return false;
    }
    return true;
}

void exchange_begin(struct request *request)
{
    const struct hit *const *hit = request->hits.of;
    request->token_text = token_find(request->headers);
    stats_enter(request);
    faults_select(&request->pool, request->op, request->token_text, &request->hits);
    request->habits = habits_of(&request->pool, hit[FAULT_PERSONALITY] ? hit[FAULT_PERSONALITY]->value : NULL);
    if (hit[FAULT_DELAY])
        nap(hit[FAULT_DELAY]->number);
    wait_and_reset(request, "before");
    if (request->reply.status || !sigv4_check(request, backend == &directory_backend) || !admit(request))
        return;
    if (hit[FAULT_OVERWRITE])
        stats_add(OVERWRITES, own_overwrite(request, (char)('A' + hit[FAULT_OVERWRITE]->ordinal % 26)));
    if (rdma_admit(request))
        backend->begin(request);
}

void exchange_write(struct request *request, const char *bytes, size_t length)
{
    request->http_bytes += length;
    if (request->op == OP_PUT || request->op == OP_PART)
        stats_add(HTTP_PUT_BYTES, length);
    if (!request->reply.status)
        backend->write(request, bytes, length);
}

static void serve(struct request *request)
{
    if (request->by_rdma && request->op != OP_GET)
        rdma_pull(request);
    if (request->reply.status)
        return;
    backend->finish(request);
    stats_track_uploads(request);
    if (!reply_succeeded(request))
        return;
    if (request->op == OP_PUT && request->token_text && !request->http_bytes && !request->rdma_bytes)
        stats_add(EMPTY_PUTS, 1);
    rdma_conclude(request);
}

// The faults that change a finished reply.
static void spoil(struct request *request)
{
    const struct hit *const *hit = request->hits.of;
    struct field *etag = fields_find(request->reply.headers, "etag");
    if (etag && hit[FAULT_WEAK_ETAG])
        etag->value = pool_format(&request->pool, "W/%s", etag->value);
    if (hit[FAULT_NO_ETAG])
        fields_remove(&request->reply.headers, "etag");
    if (hit[FAULT_HUGE_HEADER]) {
        size_t length = hit[FAULT_HUGE_HEADER]->number;
        reply_header(request, "x-lab-padding", memset(pool_alloc(&request->pool, length + 1), '9', length));
    }
    if (hit[FAULT_BAD_REPLY])
        rdma_garble(request, hit[FAULT_BAD_REPLY]->value);
}

void exchange_finish(struct request *request)
{
    if (!request->reply.status)
        serve(request);
    spoil(request);
    wait_and_reset(request, "after");
    stats_leave(request); // before the reply leaves, so that a client that has it finds the request in the log
}
