#include "core/transfer/upload.h"

#include "core/fabric/pool.h"

#include <stdlib.h>
#include <string.h>

// Memory named for one transfer is registered in place from this size; below it, a copy in cache is cheaper.
#define WORTH_REGISTERING (16 * MIB)
// Device memory that cannot be registered passes through the host in parts, not whole.
#define MOST_STAGED (32 * MIB)
// The program's own signature must still be fresh if its request is replayed.
#define LONGEST_LOAD (60 * SECOND)
// The caps that servers are known to put on one transfer.
#define SMALL_CAP (8 * MIB)
#define LARGE_CAP (1 * GIB)

static enum facet facet_of(const struct upload *upload)
{
    return (enum facet)upload->transfer->original.target.api;
}

enum step upload_leave_to_original(struct upload *upload, enum reason reason)
{
    transfer_explain(upload->transfer, reason);
    piece_stop(&upload->piece);
    return STEP_ORIGINAL;
}

const char *upload_checksum(const struct upload *upload)
{
    const struct body *body = &upload->body;
    return body->checksum_trails ? source_trailer(&upload->source, body->checksum)
                                 : headers_get(&upload->transfer->original.headers, body->checksum);
}

void upload_answer(struct upload *upload, struct leg *leg)
{
    const char *added = upload->split ? crc_names(upload->body.crc)->header : upload->piece.checksum_header;
    if (added && !*upload->body.checksum) {
        headers_remove(&leg->response.headers, added);
        headers_remove(&leg->response.headers, "x-amz-checksum-type");
    }
    leg_answer(upload->transfer, leg);
}

static enum reason why_no_single(const struct upload *upload)
{
    const struct transfer *transfer = upload->transfer;
    if (upload->no_single)
        return upload->no_single;
    if (upload->body.conditional)
        return REASON_CONDITIONAL;
    bool too_much_staged = transfer->original.buffer_on_device && !upload->direct &&
                           transfer->original.length > MOST_STAGED && transfer->original.target.api == API_PUT_OBJECT;
    return transfer->original.length > bucket_cap(transfer->bucket) || too_much_staged ? REASON_TOO_LARGE : REASON_NONE;
}

// Whether the bucket is known to refuse an upload of our own, which both a probe and a split upload are.
static enum reason why_no_multipart(const struct upload *upload)
{
    const struct transfer *transfer = upload->transfer;
    enum reason reason = why_resting(transfer->bucket, API_UPLOAD_PART);
    if (reason || rdma_is_required())
        return reason;
    return bucket_resting(transfer->bucket, FACET_MULTIPART, transfer->grant.party);
}

static enum reason why_no_split(const struct upload *upload)
{
    if (upload->transfer->original.target.api != API_PUT_OBJECT || !body_can_be_split(&upload->body))
        return REASON_TOO_LARGE;
    return upload->no_split ? upload->no_split : why_no_multipart(upload);
}

static enum step start_probe(struct upload *upload, bool wants_proof, bool wants_hash_check)
{
    upload->probe.transfer = upload->transfer;
    upload->probe.wants_proof = wants_proof;
    upload->probe.wants_hash_check = wants_hash_check;
    upload->phase = UPLOAD_PROBING;
    return STEP_AGAIN;
}

static enum step plan_split(struct upload *upload)
{
    // Without the proof the parts would go over HTTP, and the object would get a multipart ETag for nothing.
    if (!upload->transfer->bucket->proved)
        return start_probe(upload, true, false);
    upload->no_split = split_open(upload);
    if (!upload->no_split)
        upload->phase = UPLOAD_SPLIT;
    return STEP_AGAIN;
}

static enum step start_load(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    uint64_t length = transfer->original.length;
    if (!upload->direct && !upload->copy &&
        (upload->no_single = pool_take(length, length, &transfer->grant, &upload->copy)))
        return STEP_AGAIN;
    upload->load = (struct load){
        .length = length,
        .region = upload->direct ? upload->direct : upload->copy,
        .in_place = upload->direct || upload->copy_is_whole,
        .wants_crc = body_is_unchecked(&upload->body) && !bucket_resting(transfer->bucket, FACET_ADDED_CRC, 0),
    };
    upload->phase = UPLOAD_LOADING;
    return STEP_AGAIN;
}

static enum step plan_single(struct upload *upload)
{
    const struct target *target = &upload->transfer->original.target;
    struct bucket *bucket = upload->transfer->bucket;
    bool is_object = target->api == API_PUT_OBJECT;
    bool wants_proof = needs_proof(bucket, target);
    bool wants_hash_check = *upload->body.hash && !bucket->checks_hash;
    if (!wants_proof && !wants_hash_check)
        return start_load(upload);
    if (wants_hash_check)
        upload->no_single = bucket_resting(bucket, FACET_HASH_CHECK, 0);
    if (is_object && !upload->no_single)
        upload->no_single = why_no_multipart(upload);
    return upload->no_single ? STEP_AGAIN : start_probe(upload, wants_proof, wants_hash_check);
}

static enum step plan(struct upload *upload)
{
    enum reason no_single = why_no_single(upload), no_split = why_no_split(upload);
    bool large = upload->transfer->original.length > settings_get()->split_above;
    bool does_not_fit = no_single == REASON_TOO_LARGE || no_single == REASON_MEMORY || no_single == REASON_MEMLOCK;
    bool wants_split = does_not_fit || (large && (!upload->direct || no_single == REASON_CONDITIONAL));
    if (wants_split && !no_split)
        return plan_split(upload);
    if (!no_single)
        return plan_single(upload);
    return upload_leave_to_original(upload, wants_split && no_split != REASON_TOO_LARGE ? no_split : no_single);
}

static enum step await_probe(struct upload *upload)
{
    enum step step = probe_step(&upload->probe);
    if (step != STEP_DONE)
        return step;
    // A trusted server that refuses parts may still take the object whole.
    bool may_do_without = upload->transfer->original.target.endpoint->trusted && !upload->transfer->bucket->discredited;
    upload->no_split = upload->probe.reason;
    if (upload->probe.reason && (!may_do_without || upload->probe.wants_hash_check))
        upload->no_single = upload->probe.reason;
    upload->phase = UPLOAD_PLANNING;
    return STEP_AGAIN;
}

static enum step send_single(struct upload *upload)
{
    const struct target *target = &upload->transfer->original.target;
    const struct body *body = &upload->body;
    struct piece *piece = &upload->piece;
    upload->copy_is_whole = upload->copy;
    // The proof may have been withdrawn while the body was being read.
    if (needs_proof(upload->transfer->bucket, target))
        return upload_leave_to_original(upload, REASON_IGNORED);
    load_describe(upload, &upload->load, piece);
    piece->carry = CARRY_ALL;
    piece->checksum_is_optional = upload->load.wants_crc;
    if (target->api == API_UPLOAD_PART) {
        piece->part_number = target->part_number;
        piece->upload_id = target->upload_id;
    }
    if (*body->checksum || *body->hash) {
        const char *value = *body->checksum ? upload_checksum(upload) : body->hash;
        piece->checksum_header = *body->checksum ? body->checksum : "x-amz-checksum-sha256";
        if (!value || !memccpy(piece->checksum, value, '\0', sizeof piece->checksum))
            return upload_leave_to_original(upload, REASON_REQUEST);
    }
    piece_send(piece);
    upload->phase = UPLOAD_SENDING;
    return STEP_AGAIN;
}

static enum step await_load(struct upload *upload)
{
    if (clock_now() > upload->began + LONGEST_LOAD)
        return upload_leave_to_original(upload, REASON_SLOW_PROGRAM);
    enum fill fill = load_advance(upload, &upload->load);
    transfer_wake_at(upload->transfer, upload->began + LONGEST_LOAD + 1);
    if (fill == FILL_ODD)
        return upload_leave_to_original(upload, REASON_REQUEST);
    return fill == FILL_DONE ? send_single(upload) : fill == FILL_PAUSED ? STEP_WAIT : STEP_AGAIN;
}

static enum step finish_single(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    if (*upload->body.md5 && !piece_etag_is_md5(&upload->piece, upload->body.md5)) {
        transfer->must_replay = true;
        upload->suspicion = REASON_CONTENT_MD5;
        return upload_leave_to_original(upload, REASON_CONTENT_MD5);
    }
    if (upload->direct_failed)
        buffer_region_failed(transfer->original.buffer);
    bucket_served(transfer->bucket, facet_of(upload));
    transfer->rdma_bytes = transfer->original.length;
    upload_answer(upload, &upload->piece.leg);
    return STEP_DONE;
}

// The cap that this refusal points to, or 0.
static uint64_t cap_behind(const struct upload *upload)
{
    const struct piece *piece = &upload->piece;
    const struct response *response = &piece->leg.response;
    if (piece->length <= upload->transfer->bucket->largest_confirmed || piece->reason == REASON_CHECKSUM)
        return 0;
    bool no_room = response->status == 503 && !response_error_mentions(response, "SlowDown");
    if (piece->length > LARGE_CAP && (response->status == 400 || response->status == 413 || response->status == 500))
        return LARGE_CAP;
    return piece->length > SMALL_CAP && (no_room || response->status == 413) ? SMALL_CAP : 0;
}

static enum step plan_again(struct upload *upload)
{
    piece_stop(&upload->piece);
    upload->phase = UPLOAD_PLANNING;
    return STEP_AGAIN;
}

static enum step recover(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    const struct piece *piece = &upload->piece;
    enum reason reason = piece->reason;
    uint64_t cap = cap_behind(upload);
    if (cap) {
        bucket_set_cap(transfer->bucket, cap);
        return plan_again(upload);
    }
    if (piece->in_buffer && transfer->original.buffer_on_device && piece_met_fabric_fault(piece)) {
        upload->direct = NULL;
        upload->direct_failed = true;
        return plan_again(upload);
    }
    if (reason == REASON_RESPONSE || reason == REASON_CHECKSUM)
        upload->suspicion = reason == REASON_RESPONSE ? REASON_DECLINED : REASON_IGNORED;
    else if (reason != REASON_SLOW_DOWN && reason != REASON_MEMORY)
        bucket_rest(transfer->bucket, facet_of(upload), 0, reason);
    transfer->must_replay = piece->may_be_misstored && transfer->original.target.api == API_PUT_OBJECT;
    return transfer->must_replay && piece->emptied ? repair_start(upload, piece_etag(piece))
                                                   : upload_leave_to_original(upload, reason);
}

static enum step await_single(struct upload *upload)
{
    if (!piece_advance(&upload->piece) && upload->piece.state != PIECE_UNSTORED)
        return STEP_WAIT;
    if (upload->piece.state == PIECE_STORED)
        return finish_single(upload);
    return upload->piece.state == PIECE_UNSTORED ? recover(upload) : STEP_AGAIN;
}

enum step upload_step(struct upload *upload)
{
    // These have things to put right on the server, even after a failure.
    if (upload->phase == UPLOAD_PROBING)
        return await_probe(upload);
    if (upload->phase == UPLOAD_SPLIT)
        return split_step(upload);
    if (upload->phase == UPLOAD_REPAIRING)
        return repair_step(upload);
    if (upload->transfer->failure)
        return repair_look_back(upload);
    if (upload->phase == UPLOAD_PLANNING)
        return plan(upload);
    return upload->phase == UPLOAD_LOADING ? await_load(upload) : await_single(upload);
}

static enum reason check_body(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    const struct target *target = &transfer->original.target;
    enum reason reason = body_describe(&transfer->original.headers, &upload->body, &transfer->detail);
    if (reason)
        return reason;
    if (*upload->body.md5)
        reason =
            target->api == API_PUT_OBJECT ? REASON_CONTENT_MD5 : bucket_resting(transfer->bucket, FACET_MD5_ETAG, 0);
    return upload->body.framed && transfer->original.buffer ? REASON_REQUEST : reason;
}

enum reason transfer_upload(struct transfer *transfer)
{
    const struct original *original = &transfer->original;
    struct upload *upload = transfer->upload = calloc(1, sizeof *upload);
    if (!upload)
        return REASON_MEMORY;
    upload->transfer = transfer;
    upload->began = clock_now();
    enum reason reason = check_body(upload);
    if (reason)
        return reason;
    if (!original->buffer)
        return source_open(&upload->source, transfer, upload->body.framed) ? REASON_NONE : REASON_MEMORY;
    if (original->buffer_is_kept || original->buffer_on_device || original->length >= WORTH_REGISTERING)
        upload->direct = buffer_region(original->buffer, &transfer->grant);
    return REASON_NONE;
}

size_t transfer_replay(struct transfer *transfer, uint64_t offset, char *into, size_t room)
{
    struct upload *upload = transfer->upload;
    return upload->copy ? source_replay(&upload->source, region_data(upload->copy), offset, into, room) : 0;
}

void transfer_original_ended(struct transfer *transfer, long status)
{
    const struct upload *upload = transfer->upload;
    if (!upload || !upload->suspicion || status / 100 != 2)
        return;
    transfer->reason = upload->suspicion;
    bucket_rest(transfer->bucket, upload->suspicion == REASON_CONTENT_MD5 ? FACET_MD5_ETAG : facet_of(upload), 0,
                upload->suspicion);
}

void upload_free(struct upload *upload)
{
    if (!upload)
        return;
    split_free(upload);
    piece_stop(&upload->piece);
    leg_free(upload->transfer, &upload->look);
    probe_free(&upload->probe);
    pool_give(upload->copy);
    source_close(&upload->source);
    text_free(&upload->empty_etag);
    free(upload);
}
