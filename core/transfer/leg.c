#include "core/auth/signer.h"
#include "core/transfer/machine.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

// A token request is silent while its payload moves, so it gets a base plus time for the payload on a slow fabric.
#define CONTROL_TIMEOUT (30 * SECOND)
#define TOKEN_TIMEOUT (10 * SECOND)
#define SHORTEST_TOKEN_TIMEOUT SECOND
#define SLOWEST_BYTES_PER_SECOND (8 * MIB)

static const char *const set_per_leg[] = {
    "authorization", "date",   "x-amz-date",        "x-amz-content-sha256", "content-length",
    "content-md5",   "expect", "transfer-encoding", "x-amz-trailer",        "x-amz-decoded-content-length",
    "range",         NULL};
static const char *const about_this_request[] = {"if-*", "x-amz-checksum-*", "x-amz-sdk-checksum-algorithm", NULL};
static const char *const about_the_object[] = {"x-amz-*", "content-*", "cache-control", "expires", NULL};
static const char *const about_the_caller[] = {"x-amz-security-token", "x-amz-s3session-token", "x-amz-request-payer",
                                               "x-amz-expected-bucket-owner", NULL};
static const char *const customer_key[] = {"x-amz-server-side-encryption-customer-*", NULL};

static bool is_carried(const struct header *header, enum carry carry, bool libcurl_signs)
{
    // Old libcurls sign a removal entry, wrongly. A leg must not succeed where the program's request would not.
    if (!header->value && libcurl_signs)
        return strcasecmp(header->name, "content-length") != 0;
    if (header_matches(header->name, set_per_leg))
        return false;
    if (carry == CARRY_ALL)
        return true;
    if (header_matches(header->name, about_this_request))
        return false;
    return carry == CARRY_CREATION || !header_matches(header->name, about_the_object) ||
           header_matches(header->name, about_the_caller) ||
           (carry == CARRY_ACCESS && header_matches(header->name, customer_key));
}

const char *leg_method_name(enum leg_method method)
{
    static const char *const names[] = {"GET", "HEAD", "PUT", "POST", "DELETE"};
    return names[method];
}

void leg_free(struct transfer *transfer, struct leg *leg)
{
    if (leg->wire)
        transfer->driver->calls->leg_release(transfer->driver, leg);
    text_free(&leg->url);
    headers_free(&leg->headers);
    response_free(&leg->response);
    *leg = (struct leg){0};
}

void leg_prepare(struct transfer *transfer, struct leg *leg, enum leg_method method, enum carry carry)
{
    const struct original *original = &transfer->original;
    leg_free(transfer, leg);
    leg->method = method;
    leg->timeout = CONTROL_TIMEOUT;
    for (size_t i = 0; i < original->headers.count; i++) {
        const struct header *header = &original->headers.items[i];
        if (is_carried(header, carry, original->libcurl_key_id))
            headers_add(&leg->headers, header->name, header->value);
    }
    if (transfer->signer || original->libcurl_key_id)
        headers_add(&leg->headers, "x-amz-content-sha256", "UNSIGNED-PAYLOAD");
}

void leg_add_token(struct transfer *transfer, struct leg *leg, const struct ticket *ticket)
{
    char token[TOKEN_SIZE];
    transfer->dialect->format_token(ticket, token);
    headers_add(&leg->headers, transfer->dialect->token_header, token);
    leg->only_once = true;
    // Half of the program's time is left for HTTP.
    micros base = MAX(MIN(TOKEN_TIMEOUT, (transfer->deadline - clock_now()) / 2), SHORTEST_TOKEN_TIMEOUT);
    leg->timeout = base + (micros)((ticket->length - 1) / SLOWEST_BYTES_PER_SECOND) * SECOND;
}

void leg_add_range(struct leg *leg, uint64_t first, uint64_t end)
{
    char range[64];
    (void)snprintf(range, sizeof range, "bytes=%" PRIu64 "-%" PRIu64, first, end - 1);
    headers_add(&leg->headers, "Range", range);
}

void leg_send(struct transfer *transfer, struct leg *leg, const struct text *query)
{
    struct signed_request request = {leg_method_name(leg->method), transfer->address.data + transfer->path_start,
                                     query ? text_string(query) : "", &leg->headers};
    text_append(&leg->url, transfer->address.data, transfer->address.length);
    if (*request.query) {
        text_add(&leg->url, "?");
        text_add(&leg->url, request.query);
    }
    leg->state = LEG_RUNNING;
    bool ready = (!transfer->signer || signer_sign(transfer->signer, &request)) && !leg->url.failed &&
                 !leg->headers.failed && !(query && query->failed);
    if (ready && transfer->driver->calls->leg_start(transfer->driver, leg)) {
        transfer->requests++;
        return;
    }
    leg->state = LEG_DONE;
    leg->error = LEG_NOT_SENT;
    transfer_wake_at(transfer, 0);
}

enum flow leg_receive(struct leg *leg, const char *bytes, size_t length)
{
    if (leg->sink && response_succeeded(&leg->response))
        return leg->sink(leg->owner, bytes, length);
    struct text *body = &leg->response.body;
    if (body->length + length > RESPONSE_BODY_LIMIT)
        return FLOW_STOP;
    text_append(body, bytes, length);
    return body->failed ? FLOW_STOP : FLOW_GO;
}

bool leg_succeeded(const struct leg *leg)
{
    return !leg->error && response_succeeded(&leg->response);
}

bool leg_went_unanswered(const struct leg *leg)
{
    return leg->was_sent && leg->error;
}

bool leg_worth_repeating(const struct leg *leg)
{
    unsigned status = leg->response.status;
    return leg->error ? !leg->timed_out : status == 429 || (status >= 500 && status != 501);
}

void leg_answer(struct transfer *transfer, struct leg *leg)
{
    for (const char *const *pattern = rdma_headers; *pattern; pattern++)
        headers_remove(&leg->response.headers, *pattern);
    if (leg->response.headers.failed || leg->response.body.failed)
        transfer_fail(transfer, FAILURE_MEMORY);
    else
        transfer->driver->calls->answer(transfer->driver, leg);
}
