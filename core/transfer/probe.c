#include "core/transfer/probe.h"

#include "core/fabric/pool.h"

#include <string.h>

enum { PROBE_SIZE = 4096 };
// The SHA-256 of no known input.
static const char wrong_hash[] = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

static enum step conclude(struct probe *probe, enum reason reason)
{
    probe->reason = reason;
    piece_stop(&probe->piece);
    probe->phase = PROBE_CLOSING;
    return STEP_AGAIN;
}

static enum step send_next_part(struct probe *probe)
{
    struct piece *piece = &probe->piece;
    if (probe->wants_proof) {
        probe->phase = PROBE_PROVING;
        piece->checksum_header = NULL;
    } else if (probe->wants_hash_check) {
        probe->phase = PROBE_HASHING;
        piece->checksum_header = "x-amz-checksum-sha256";
        memcpy(piece->checksum, wrong_hash, sizeof wrong_hash);
    } else {
        return conclude(probe, REASON_NONE);
    }
    piece_send(piece);
    return STEP_AGAIN;
}

static enum step start(struct probe *probe)
{
    struct transfer *transfer = probe->transfer;
    const struct target *target = &transfer->original.target;
    struct piece *piece = &probe->piece;
    *piece = (struct piece){.transfer = transfer, .length = PROBE_SIZE, .carry = CARRY_ACCESS, .part_number = 1};
    enum reason reason = pool_take(PROBE_SIZE, PROBE_SIZE, &transfer->grant, &piece->region);
    if (reason)
        return conclude(probe, reason);
    memset(region_data(piece->region), 's', PROBE_SIZE);
    if (target->api == API_UPLOAD_PART) {
        piece->part_number = target->part_number;
        piece->upload_id = target->upload_id;
        return send_next_part(probe);
    }
    probe->multipart.transfer = transfer;
    probe->multipart.is_probe = true;
    probe->phase = PROBE_OPENING;
    return STEP_AGAIN;
}

static enum step await_upload(struct probe *probe)
{
    struct multipart *multipart = &probe->multipart;
    enum step step = multipart_open(multipart);
    if (step != STEP_DONE)
        return step;
    if (multipart->reason) {
        if (multipart->reason != REASON_MEMORY)
            bucket_rest(probe->transfer->bucket, FACET_MULTIPART, probe->transfer->grant.party, multipart->reason);
        return conclude(probe, multipart->reason);
    }
    probe->piece.upload_id = multipart_id(multipart);
    return send_next_part(probe);
}

// A bare 501 for a part is what a server says that takes only whole objects by RDMA.
static bool refuses_only_parts(const struct piece *piece)
{
    const struct response *response = &piece->leg.response;
    const struct dialect *dialect = piece->transfer->dialect;
    return response->status == 501 && dialect->transport == TRANSPORT_DC &&
           !headers_get(&response->headers, dialect->reply_header) && !response_error_mentions(response, "rdma");
}

static enum step fail_facet(struct probe *probe, enum facet facet, enum reason reason)
{
    if (reason != REASON_MEMORY && reason != REASON_SLOW_DOWN)
        bucket_rest(probe->transfer->bucket, facet, 0, reason);
    return conclude(probe, reason);
}

static enum step judge_proof(struct probe *probe)
{
    const struct piece *piece = &probe->piece;
    if (piece->state == PIECE_UNSTORED)
        return fail_facet(probe, FACET_PART, refuses_only_parts(piece) ? REASON_UNPROVED : piece->reason);
    bucket_served(probe->transfer->bucket, FACET_PART);
    probe->wants_proof = false;
    return send_next_part(probe);
}

static enum step judge_hash_check(struct probe *probe)
{
    const struct piece *piece = &probe->piece;
    if (piece->reason == REASON_CHECKSUM) {
        probe->transfer->bucket->checks_hash = true;
        return conclude(probe, REASON_NONE);
    }
    bool took_it = piece->state == PIECE_STORED || piece->reason == REASON_UNDELIVERED;
    return fail_facet(probe, FACET_HASH_CHECK, took_it ? REASON_PAYLOAD_HASH : piece->reason);
}

static enum step close_upload(struct probe *probe)
{
    pool_give(probe->piece.region);
    probe->piece.region = NULL;
    enum step step = multipart_close(&probe->multipart);
    if (step == STEP_DONE)
        probe->phase = PROBE_IDLE;
    return step;
}

enum step probe_step(struct probe *probe)
{
    if (probe->phase == PROBE_CLOSING)
        return close_upload(probe);
    if (probe->transfer->failure)
        return conclude(probe, REASON_ABORTED);
    if (probe->phase == PROBE_IDLE)
        return start(probe);
    if (probe->phase == PROBE_OPENING)
        return await_upload(probe);
    if (piece_advance(&probe->piece))
        return STEP_AGAIN;
    if (probe->piece.state != PIECE_STORED && probe->piece.state != PIECE_UNSTORED)
        return STEP_WAIT;
    return probe->phase == PROBE_PROVING ? judge_proof(probe) : judge_hash_check(probe);
}

void probe_free(struct probe *probe)
{
    piece_stop(&probe->piece);
    pool_give(probe->piece.region);
    multipart_free(&probe->multipart);
}
