#include "core/base/log.h"
#include "core/transfer/upload.h"

// The program is waiting for its time-out or abort to take effect.
#define LOOK_BACK_TIMEOUT (500 * MILLISECOND)

enum step repair_start(struct upload *upload, const char *empty_etag)
{
    struct piece *piece = &upload->piece;
    log_message(LOG_WARNING, "%s stopped speaking RDMA and stored an empty object; writing it again over HTTP",
                upload->transfer->original.target.endpoint->host);
    transfer_explain(upload->transfer, REASON_IGNORED);
    text_add(&upload->empty_etag, empty_etag);
    if (upload->empty_etag.failed)
        return upload_leave_to_original(upload, REASON_IGNORED);
    piece->repaired_etag = upload->empty_etag.data;
    leg_free(upload->transfer, &upload->look);
    piece_send_over_http(piece);
    upload->phase = UPLOAD_REPAIRING;
    return STEP_AGAIN;
}

// Another writer came after us, so ours counts as stored and then replaced. Its ETag will never be known.
static enum step answer_as_replaced(struct upload *upload)
{
    struct response *response = &upload->piece.leg.response;
    response_set_status(response, 200, "OK");
    text_free(&response->body);
    headers_remove(&response->headers, "content-type");
    headers_remove(&response->headers, "etag");
    response_set_length(response, 0);
    upload_answer(upload, &upload->piece.leg);
    return STEP_DONE;
}

// STEP_DONE once the store has answered; `size` is then the object's, or -1.
static enum step look(struct upload *upload, micros timeout, int64_t *size)
{
    struct leg *leg = &upload->look;
    if (leg->state == LEG_IDLE) {
        leg_prepare(upload->transfer, leg, LEG_HEAD, CARRY_ACCESS);
        leg->timeout = MIN(leg->timeout, timeout);
        leg_send(upload->transfer, leg, NULL);
    }
    if (leg->state == LEG_RUNNING)
        return STEP_WAIT;
    struct extent extent;
    *size = leg_succeeded(leg) && response_extent(&leg->response, &extent) ? (int64_t)extent.size : -1;
    return STEP_DONE;
}

// A 412 is believed only if the store shows an object that is not empty.
static enum step check_replacement(struct upload *upload)
{
    int64_t size;
    if (look(upload, NEVER, &size) == STEP_WAIT)
        return STEP_WAIT;
    return size > 0 ? answer_as_replaced(upload) : upload_leave_to_original(upload, REASON_IGNORED);
}

enum step repair_look_back(struct upload *upload)
{
    struct piece *piece = &upload->piece;
    piece->may_be_misstored |= piece->state == PIECE_FLYING;
    piece_stop(piece);
    int64_t size;
    if (upload->phase != UPLOAD_SENDING || upload->transfer->original.target.api != API_PUT_OBJECT ||
        !piece->may_be_misstored)
        return STEP_DONE;
    if (look(upload, LOOK_BACK_TIMEOUT, &size) == STEP_WAIT)
        return STEP_WAIT;
    const char *etag = headers_get(&upload->look.response.headers, "etag");
    if (size != 0 || !etag)
        return STEP_DONE;
    bucket_rest(upload->transfer->bucket, FACET_PUT, 0, REASON_IGNORED);
    return repair_start(upload, etag);
}

enum step repair_step(struct upload *upload)
{
    struct piece *piece = &upload->piece;
    if (piece_advance(piece))
        return STEP_AGAIN;
    if (piece->state == PIECE_STORED) {
        upload_answer(upload, &piece->leg);
        return STEP_DONE;
    }
    if (piece->state != PIECE_UNSTORED)
        return STEP_WAIT;
    if (piece->leg.response.status == 412)
        return check_replacement(upload);
    return upload_leave_to_original(upload, REASON_IGNORED);
}
