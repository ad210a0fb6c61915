#include "core/base/log.h"
#include "core/transfer/upload.h"

enum step repair_start(struct upload *upload)
{
    struct piece *piece = &upload->piece;
    log_message(LOG_WARNING, "%s stopped speaking RDMA and stored an empty object; writing it again over HTTP",
                upload->transfer->original.target.endpoint->host);
    transfer_explain(upload->transfer, REASON_IGNORED);
    text_add(&upload->empty_etag, piece_etag(piece));
    if (upload->empty_etag.failed)
        return upload_leave_to_original(upload, REASON_IGNORED);
    piece->repaired_etag = upload->empty_etag.data;
    leg_free(upload->transfer, &piece->check);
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

// A 412 is believed only if the store shows an object that is not empty.
static enum step check_replacement(struct upload *upload)
{
    struct leg *check = &upload->piece.check;
    if (check->state == LEG_IDLE) {
        leg_prepare(upload->transfer, check, LEG_HEAD, CARRY_ACCESS);
        leg_send(upload->transfer, check, NULL);
        return STEP_AGAIN;
    }
    if (check->state == LEG_RUNNING)
        return STEP_WAIT;
    struct extent extent;
    bool replaced = leg_succeeded(check) && response_extent(&check->response, &extent) && extent.size > 0;
    return replaced ? answer_as_replaced(upload) : upload_leave_to_original(upload, REASON_IGNORED);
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
