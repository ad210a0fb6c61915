#include "core/auth/signer.h"
#include "core/base/intern.h"
#include "core/transfer/download.h"
#include "core/transfer/upload.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Beyond this many requests in flight in one process, more depth buys only cache misses and descriptors.
enum { SHARED_DEPTH = 16, LEAST_DEPTH = 2, MOST_WAITS = 5, MOST_PATIENT_WAITS = 100 };
// How long a program that has given up is kept waiting: to abort an upload, or to refill an emptied object.
#define LONGEST_TIDYING (2 * SECOND)
#define LONGEST_REPAIR (60 * SECOND)
#define FIRST_WAIT (10 * MILLISECOND)

static atomic_uint open_transfers;

bool rdma_is_required(void)
{
    return settings_get()->mode == MODE_REQUIRE;
}

enum reason why_resting(struct bucket *bucket, enum api api)
{
    return rdma_is_required() ? REASON_NONE : bucket_resting(bucket, (enum facet)api, 0);
}

bool needs_proof(const struct bucket *bucket, const struct target *target)
{
    return target->api == API_PUT_OBJECT && !bucket->proved && (!target->endpoint->trusted || bucket->discredited);
}

enum reason transfer_screen(struct bucket *bucket, const struct target *target)
{
    enum reason reason = why_resting(bucket, target->api);
    return reason || !needs_proof(bucket, target) ? reason : why_resting(bucket, API_UPLOAD_PART);
}

static enum reason open_signer(struct transfer *transfer)
{
    struct original *original = &transfer->original;
    const struct url *url = &original->target.url;
    if (original->libcurl_key_id || !headers_get(&original->headers, "authorization"))
        return REASON_NONE;
    struct text scratch = {0};
    if (!headers_find(&original->headers, "host")) {
        text_append(&scratch, url->host.start, url->host.length);
        if (url_port(url) != (url->https ? 443 : 80))
            text_format(&scratch, ":%u", url->port);
        headers_add(&original->headers, "Host", text_string(&scratch));
        original->headers.failed |= scratch.failed;
        text_clear(&scratch);
    }
    text_append(&scratch, url->query.start, url->query.length);
    struct signed_request request = {original->target.upload ? "PUT" : "GET",
                                     transfer->address.data + transfer->path_start, text_string(&scratch),
                                     &original->headers};
    enum reason reason =
        scratch.failed || original->headers.failed ? REASON_MEMORY : signer_open(&request, &transfer->signer);
    text_free(&scratch);
    return reason;
}

static uint64_t party_of(const struct transfer *transfer)
{
    const struct original *original = &transfer->original;
    const char *key_id = transfer->signer ? signer_key_id(transfer->signer) : original->libcurl_key_id;
    uint64_t place[] = {(uintptr_t)original->target.endpoint, original->target.route, original->target.url.https};
    struct text name = {0};
    text_append(&name, place, sizeof place);
    text_add(&name, key_id ? key_id : "");
    uint64_t party = intern(&name);
    text_free(&name);
    return party;
}

static enum reason prepare(struct transfer *transfer)
{
    const struct original *original = &transfer->original;
    const struct target *target = &original->target;
    for (size_t i = 0; i < original->headers.count; i++)
        if (header_matches(original->headers.items[i].name, rdma_headers))
            return REASON_REQUEST;
    url_add_origin(&transfer->address, &target->url);
    transfer->path_start = transfer->address.length;
    text_append(&transfer->address, target->url.path.start, target->url.path.length);
    if (transfer->address.failed || original->headers.failed)
        return REASON_MEMORY;
    enum reason reason = fabric_open();
    if (reason || (reason = open_signer(transfer)))
        return reason;
    transfer->dialect = dialect_get(target->endpoint->dialect);
    transfer->grant =
        (struct grant){transfer->bucket->peer, transfer->dialect->transport, !target->upload, party_of(transfer)};
    if (original->buffer)
        buffer_use_for(original->buffer, transfer->grant.remote_write, transfer->grant.party);
    return REASON_NONE;
}

enum reason transfer_open(struct original *original, struct bucket *bucket, struct driver *driver,
                          struct transfer **opened)
{
    struct transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer) {
        headers_free(&original->headers);
        return REASON_MEMORY;
    }
    open_transfers++;
    transfer->original = *original;
    transfer->bucket = bucket;
    transfer->driver = driver;
    transfer->deadline = NEVER;
    enum reason reason = prepare(transfer);
    if (reason)
        transfer_close(transfer);
    else
        *opened = transfer;
    return reason;
}

enum step transfer_step(struct transfer *transfer)
{
    transfer->wake = NEVER;
    if (transfer->cancelled_at) {
        bool repairing = transfer->upload && transfer->upload->phase == UPLOAD_REPAIRING;
        transfer->wake = transfer->cancelled_at + (repairing ? LONGEST_REPAIR : LONGEST_TIDYING);
        if (clock_now() >= transfer->wake)
            return STEP_DONE;
    }
    return transfer->download ? download_step(transfer->download) : upload_step(transfer->upload);
}

void transfer_cancel(struct transfer *transfer)
{
    if (!transfer->cancelled_at)
        transfer->cancelled_at = clock_now();
    transfer_fail(transfer, FAILURE_STOPPED);
}

void transfer_close(struct transfer *transfer)
{
    if (!transfer)
        return;
    download_free(transfer->download);
    upload_free(transfer->upload);
    signer_close(transfer->signer);
    headers_free(&transfer->original.headers);
    text_free(&transfer->address);
    free(transfer);
    open_transfers--;
}

void transfer_wake_at(struct transfer *transfer, micros when)
{
    transfer->wake = MIN(transfer->wake, when);
}

void transfer_explain(struct transfer *transfer, enum reason reason)
{
    if (!transfer->reason)
        transfer->reason = reason;
}

void transfer_fail(struct transfer *transfer, enum failure failure)
{
    if (!transfer->failure)
        transfer->failure = failure;
}

void transfer_fail_as_leg(struct transfer *transfer, const struct leg *leg)
{
    if (transfer->failure)
        return;
    transfer->failure = leg->error == LEG_NOT_SENT ? FAILURE_MEMORY : FAILURE_LEG;
    transfer->leg_error = leg->error;
    memcpy(transfer->message, leg->message, sizeof transfer->message);
}

bool transfer_has_temporary_credential(const struct transfer *transfer)
{
    return headers_get(&transfer->original.headers, "x-amz-security-token");
}

unsigned transfer_depth(struct transfer *transfer, unsigned wanted)
{
    unsigned most = (unsigned)settings_get()->depth;
    unsigned share = MAX(MAX(most, SHARED_DEPTH) / open_transfers, LEAST_DEPTH);
    return bucket_depth(transfer->bucket, MIN(wanted, MIN(share, most)));
}

bool retry_after_failure(struct retry *retry, unsigned most_tries)
{
    return ++retry->failures < most_tries;
}

bool retry_after_wait(struct retry *retry)
{
    retry->not_before = clock_now() + (FIRST_WAIT << MIN(retry->waits, MOST_WAITS));
    return ++retry->waits <= MOST_WAITS;
}

bool retry_after_leg(struct retry *retry, const struct leg *leg)
{
    bool busy = leg->response.status == 503 || leg->response.status == 429;
    return leg_worth_repeating(leg) && (retry_after_wait(retry) || (busy && retry->waits <= MOST_PATIENT_WAITS));
}

bool retry_is_due(struct transfer *transfer, const struct retry *retry)
{
    if (!retry->not_before || clock_now() >= retry->not_before)
        return true;
    transfer_wake_at(transfer, retry->not_before);
    return false;
}
