#include "core/transfer/multipart.h"

#include "core/base/log.h"
#include "core/s3/xml.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_SLOW_ABORTS = 3 };

// Well formed for the servers that decode an id before they look it up.
static const char invented_id[] = "czNzaHVudC5uby1zdWNoLXVwbG9hZA";

// A server may take minutes to join the parts, but an abort can hold up the program's own clean-up.
#define COMPLETE_TIMEOUT (900 * SECOND)
#define ABORT_TIMEOUT (5 * SECOND)

struct span multipart_id(const struct multipart *multipart)
{
    return (struct span){multipart->id.data, multipart->id.length};
}

static void send_about(struct multipart *multipart, const char *id)
{
    struct text query = {0};
    text_format(&query, "uploadId=%s", id);
    leg_send(multipart->transfer, &multipart->leg, &query);
    text_free(&query);
}

static void send_abort(struct multipart *multipart, const char *id)
{
    leg_prepare(multipart->transfer, &multipart->leg, LEG_DELETE, CARRY_IDENTITY);
    multipart->leg.timeout = ABORT_TIMEOUT;
    send_about(multipart, id);
}

static void send_create(struct multipart *multipart)
{
    static const struct text uploads = {.data = "uploads=", .length = 8};
    struct leg *leg = &multipart->leg;
    leg_prepare(multipart->transfer, leg, LEG_POST, CARRY_CREATION);
    if (multipart->is_probe)
        headers_remove(&leg->headers, "x-amz-object-lock-*");
    if (multipart->crc) {
        headers_add(&leg->headers, "x-amz-checksum-algorithm", multipart->crc->algorithm);
        headers_add(&leg->headers, "x-amz-checksum-type", "FULL_OBJECT");
    }
    leg_send(multipart->transfer, leg, &uploads);
}

static enum step enter(struct multipart *multipart, enum multipart_state state)
{
    multipart->state = state;
    multipart->retry = (struct retry){0};
    return state == MULTIPART_NONE || state == MULTIPART_OPEN ? STEP_DONE : STEP_AGAIN;
}

static enum step refuse(struct multipart *multipart, enum reason reason)
{
    multipart->reason = multipart->leg.error == LEG_NOT_SENT ? REASON_MEMORY : reason;
    return enter(multipart, MULTIPART_NONE);
}

static bool abort_was_allowed(const struct leg *leg)
{
    return leg_succeeded(leg) || (leg->response.status == 404 && !response_error_mentions(&leg->response, "bucket"));
}

static enum step take_id(struct multipart *multipart)
{
    struct text id = {0};
    if (leg_succeeded(&multipart->leg))
        xml_find(&multipart->leg.response.body, "InitiateMultipartUploadResult/UploadId", &id);
    text_clear(&multipart->id);
    query_add_escaped(&multipart->id, text_string(&id));
    bool created = multipart->id.length > 0 && !multipart->id.failed && !id.failed;
    text_free(&id);
    const struct leg *leg = &multipart->leg;
    if (leg->connection_was_stale || (!created && (leg_went_unanswered(leg) || leg_succeeded(leg))))
        log_message(LOG_WARNING, "the reply to CreateMultipartUpload was lost; an upload without parts may stay open");
    return created ? enter(multipart, MULTIPART_OPEN) : refuse(multipart, REASON_RESPONSE);
}

enum step multipart_open(struct multipart *multipart)
{
    const struct leg *leg = &multipart->leg;
    if (multipart->state == MULTIPART_NONE) {
        multipart->reason = REASON_NONE;
        send_abort(multipart, invented_id);
        return enter(multipart, MULTIPART_ASKING);
    }
    if (leg->state == LEG_RUNNING)
        return STEP_WAIT;
    if (multipart->state != MULTIPART_ASKING)
        return take_id(multipart);
    if (!abort_was_allowed(leg))
        return refuse(multipart,
                      response_error_mentions(&leg->response, "AccessDenied") ? REASON_NO_ABORT : REASON_RESPONSE);
    send_create(multipart);
    return enter(multipart, MULTIPART_CREATING);
}

void multipart_add_part(struct multipart *multipart, uint64_t number, const char *etag, const char *checksum)
{
    struct text *parts = &multipart->parts;
    if (parts->length == 0)
        text_add(parts, "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    text_format(parts, "<Part><PartNumber>%" PRIu64 "</PartNumber>", number);
    xml_add_element(parts, "ETag", etag ? etag : "");
    if (multipart->crc)
        xml_add_element(parts, multipart->crc->element, checksum);
    text_add(parts, "</Part>");
}

static bool supply_parts(void *owner, uint64_t offset, char *into, size_t length)
{
    memcpy(into, ((const struct multipart *)owner)->parts.data + offset, length);
    return true;
}

static void send_complete(struct multipart *multipart)
{
    static const char *const conditions[] = {"if-*", NULL};
    const struct headers *original = &multipart->transfer->original.headers;
    struct leg *leg = &multipart->leg;
    leg_prepare(multipart->transfer, leg, LEG_POST, CARRY_ACCESS);
    for (size_t i = 0; i < original->count; i++)
        if (original->items[i].value && header_matches(original->items[i].name, conditions))
            headers_add(&leg->headers, original->items[i].name, original->items[i].value);
    if (multipart->crc) {
        headers_add(&leg->headers, multipart->crc->header, multipart->whole_crc);
        headers_add(&leg->headers, "x-amz-checksum-type", "FULL_OBJECT");
    }
    leg->headers.failed |= multipart->parts.failed;
    leg->only_once = true;
    leg->timeout = COMPLETE_TIMEOUT;
    leg->body_length = multipart->parts.length;
    leg->supply = supply_parts;
    leg->owner = multipart;
    send_about(multipart, multipart->id.data);
}

// A 200 from Complete is a success only if its body says so.
static bool restate_as_put(struct response *response)
{
    struct text etag = {0};
    bool completed = xml_find(&response->body, "CompleteMultipartUploadResult/ETag", &etag);
    if (completed) {
        text_free(&response->body);
        headers_remove(&response->headers, "content-type");
        headers_set(&response->headers, "ETag", text_string(&etag));
    } else if (response_error_mentions(response, "PreconditionFailed")) {
        response_set_status(response, 412, "Precondition Failed");
    } else {
        response_set_status(response, 500, "Internal Server Error");
    }
    response_set_length(response, response->body.length);
    text_free(&etag);
    return completed;
}

// Sends the state's request when it is due. False once a response is in.
static bool await(struct multipart *multipart, enum step *step)
{
    *step = STEP_WAIT;
    if (multipart->leg.state == LEG_IDLE && retry_is_due(multipart->transfer, &multipart->retry)) {
        if (multipart->state == MULTIPART_ABORTING)
            send_abort(multipart, multipart->id.data);
        else
            send_complete(multipart);
        *step = STEP_AGAIN;
        return true;
    }
    return multipart->leg.state != LEG_DONE;
}

static bool will_repeat(struct multipart *multipart)
{
    bool slow_abort = multipart->state == MULTIPART_ABORTING && multipart->leg.timed_out;
    bool repeat = slow_abort ? retry_after_failure(&multipart->retry, MOST_SLOW_ABORTS)
                             : retry_after_leg(&multipart->retry, &multipart->leg);
    if (repeat)
        leg_free(multipart->transfer, &multipart->leg);
    return repeat;
}

static enum step start_verifying(struct multipart *multipart)
{
    leg_prepare(multipart->transfer, &multipart->check, LEG_HEAD, CARRY_ACCESS);
    headers_add(&multipart->check.headers, "x-amz-checksum-mode", "ENABLED");
    leg_send(multipart->transfer, &multipart->check, NULL);
    return enter(multipart, MULTIPART_VERIFYING);
}

// Length and part count would fit the object's last version too, so only its CRC can show that it is ours.
static enum step verify(struct multipart *multipart)
{
    static const char *const not_of_a_put[] = {"content-*", "x-amz-meta-*", "last-modified", "accept-ranges"};
    struct leg *check = &multipart->check;
    if (check->state == LEG_RUNNING)
        return STEP_WAIT;
    struct extent extent;
    const char *crc = headers_get(&check->response.headers, multipart->crc->header);
    if (!leg_succeeded(check) || !crc || strcmp(crc, multipart->whole_crc) != 0 ||
        !response_extent(&check->response, &extent) || extent.size != multipart->transfer->original.length)
        return enter(multipart, MULTIPART_OPEN);
    response_free(&multipart->leg.response);
    multipart->leg.response = check->response;
    check->response = (struct response){0};
    for (size_t i = 0; i < COUNT(not_of_a_put); i++)
        headers_remove(&multipart->leg.response.headers, not_of_a_put[i]);
    response_set_length(&multipart->leg.response, 0);
    return enter(multipart, MULTIPART_NONE);
}

enum step multipart_complete(struct multipart *multipart)
{
    enum step step;
    if (multipart->state == MULTIPART_VERIFYING)
        return verify(multipart);
    if (multipart->state == MULTIPART_OPEN) {
        text_add(&multipart->parts, "</CompleteMultipartUpload>");
        leg_free(multipart->transfer, &multipart->leg);
        enter(multipart, MULTIPART_COMPLETING);
    }
    if (await(multipart, &step))
        return step;
    if (leg_succeeded(&multipart->leg) && restate_as_put(&multipart->leg.response))
        return enter(multipart, MULTIPART_NONE);
    unsigned status = multipart->leg.response.status;
    multipart->may_be_complete |= leg_went_unanswered(&multipart->leg) || status >= 500;
    if (will_repeat(multipart))
        return STEP_AGAIN;
    // A repeat finds the upload gone, or trips over the object that it made.
    bool gone = multipart->may_be_complete && (status == 404 || status == 412);
    return gone && multipart->crc ? start_verifying(multipart) : enter(multipart, MULTIPART_OPEN);
}

enum step multipart_close(struct multipart *multipart)
{
    enum step step;
    if (multipart->state == MULTIPART_CREATING) {
        if (multipart->leg.state == LEG_RUNNING)
            return STEP_WAIT;
        take_id(multipart);
    }
    if (multipart->state != MULTIPART_ABORTING) {
        leg_free(multipart->transfer, &multipart->leg);
        if (multipart->state == MULTIPART_NONE || multipart->state == MULTIPART_ASKING)
            return enter(multipart, MULTIPART_NONE);
        enter(multipart, MULTIPART_ABORTING);
    }
    if (await(multipart, &step))
        return step;
    if (will_repeat(multipart))
        return STEP_AGAIN;
    if (!abort_was_allowed(&multipart->leg)) {
        log_message(LOG_WARNING, "could not abort a multipart upload (status %u); it may stay open",
                    multipart->leg.response.status);
        bucket_rest(multipart->transfer->bucket, FACET_MULTIPART, multipart->transfer->grant.party, REASON_NO_ABORT);
    }
    return enter(multipart, MULTIPART_NONE);
}

void multipart_free(struct multipart *multipart)
{
    if (multipart->state > MULTIPART_ASKING)
        log_message(LOG_WARNING, "the server did not answer in time; a multipart upload may stay open");
    leg_free(multipart->transfer, &multipart->leg);
    leg_free(multipart->transfer, &multipart->check);
    text_free(&multipart->id);
    text_free(&multipart->parts);
}
