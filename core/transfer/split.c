#include "core/fabric/pool.h"
#include "core/transfer/plan.h"
#include "core/transfer/upload.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define LARGEST_PART (4 * GIB - MIB)
// Below this pace a temporary credential might expire before the last part; one HTTP request cannot.
#define SLOWEST_BYTES_PER_SECOND (8 * MIB)
#define LONGEST_ON_TEMPORARY_CREDENTIAL (300 * SECOND)
#define LONGEST_FIRST_PART (60 * SECOND)

struct part {
    struct load load;
    struct piece piece;
    struct part *prev, *next;
};

// Until its first part is stored, all that was read is still held, and the program's own request can take over.
enum split_phase { SPLIT_LOADING_FIRST, SPLIT_OPENING, SPLIT_SENDING, SPLIT_COMPLETING, SPLIT_CLOSING };

struct split {
    enum split_phase phase;
    enum step ending; // once the upload is closed
    struct multipart multipart;
    uint64_t part_size, next, stored, crc;
    struct part *parts;
    unsigned part_count;
    struct region *spare; // keeps the right to go on, whatever other transfers take from the pool
    micros began;
    struct leg refusal; // the response that the program is to get
};

static bool can_replay(const struct upload *upload)
{
    return upload->transfer->original.buffer || upload->copy;
}

static void drop_part(struct upload *upload, struct part *part)
{
    struct split *split = upload->split;
    piece_stop(&part->piece);
    if (!part->load.in_place && part->load.region != upload->copy) {
        pool_give(split->spare);
        split->spare = part->load.region;
    }
    DL_DELETE(split->parts, part);
    split->part_count--;
    free(part);
}

static enum step close_with(struct upload *upload, enum step ending)
{
    struct split *split = upload->split;
    while (split->parts)
        drop_part(upload, split->parts);
    split->phase = SPLIT_CLOSING;
    split->ending = ending;
    return STEP_AGAIN;
}

static enum step fall_back(struct upload *upload, enum reason reason)
{
    transfer_explain(upload->transfer, reason);
    upload->transfer->rdma_bytes = 0;
    return close_with(upload, STEP_ORIGINAL);
}

static enum step fail(struct upload *upload, enum failure failure)
{
    transfer_fail(upload->transfer, failure);
    return close_with(upload, STEP_DONE);
}

// The leg's failure becomes the program's, unless its own request can still be sent.
static enum step fail_as(struct upload *upload, struct leg *leg)
{
    // After a Complete that may have worked, a replay could get a false 412.
    if (can_replay(upload) && !(upload->body.conditional && upload->split->multipart.may_be_complete))
        return fall_back(upload, REASON_RESPONSE);
    transfer_explain(upload->transfer, REASON_RESPONSE);
    if (leg->error) {
        transfer_fail_as_leg(upload->transfer, leg);
    } else {
        upload->split->refusal = *leg;
        *leg = (struct leg){0};
    }
    return close_with(upload, STEP_DONE);
}

static enum reason take_region(struct upload *upload, struct load *load)
{
    struct split *split = upload->split;
    load->in_place = upload->direct || upload->copy_is_whole;
    load->region = upload->direct ? upload->direct : upload->copy_is_whole ? upload->copy : split->spare;
    if (!load->in_place)
        split->spare = NULL;
    return load->region ? REASON_NONE
                        : pool_take(split->part_size, split->part_size, &upload->transfer->grant, &load->region);
}

static enum reason add_part(struct upload *upload)
{
    struct split *split = upload->split;
    struct part *part = calloc(1, sizeof *part);
    enum reason reason = part ? take_region(upload, &part->load) : REASON_MEMORY;
    if (reason) {
        free(part);
        return reason;
    }
    part->load.offset = split->next;
    part->load.length = MIN(split->part_size, upload->transfer->original.length - split->next);
    part->load.wants_crc = split->multipart.crc;
    split->next += part->load.length;
    DL_APPEND(split->parts, part);
    split->part_count++;
    return REASON_NONE;
}

enum reason split_open(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    uint64_t least = plan_least_part(transfer->original.length), part_size = plan_part(transfer->original.length);
    if (least > MIN(LARGEST_PART, bucket_cap(transfer->bucket)))
        return REASON_TOO_LARGE;
    struct split *split = upload->split = calloc(1, sizeof *split);
    if (!split)
        return REASON_MEMORY;
    split->multipart.transfer = transfer;
    if (upload->body.checksum_is_crc || !bucket_resting(transfer->bucket, FACET_ADDED_CRC, 0))
        split->multipart.crc = crc_names(upload->body.crc);
    split->began = clock_now();
    enum reason reason = REASON_NONE;
    if (!upload->direct && !upload->copy_is_whole)
        reason = pool_take(least, part_size, &transfer->grant, &split->spare);
    split->part_size = split->spare ? MIN(part_size, region_size(split->spare)) : part_size;
    if (reason || (reason = add_part(upload)))
        split_free(upload);
    else if (!split->parts->load.in_place)
        upload->copy = split->parts->load.region;
    return reason;
}

static micros time_for_first_part(const struct upload *upload)
{
    const struct transfer *transfer = upload->transfer;
    if (!transfer_has_temporary_credential(transfer) || transfer->original.buffer)
        return LONGEST_FIRST_PART;
    micros share =
        LONGEST_ON_TEMPORARY_CREDENTIAL / (micros)howmany(transfer->original.length, upload->split->part_size);
    return MIN(share, (micros)howmany(upload->split->part_size, SLOWEST_BYTES_PER_SECOND) * SECOND);
}

static enum step load_first(struct upload *upload)
{
    struct split *split = upload->split;
    micros allowed = time_for_first_part(upload);
    if (clock_now() > split->began + allowed)
        return fall_back(upload, REASON_SLOW_PROGRAM);
    transfer_wake_at(upload->transfer, split->began + allowed + 1);
    enum fill fill = load_advance(upload, &split->parts->load);
    if (fill == FILL_ODD)
        return fall_back(upload, REASON_REQUEST);
    if (fill == FILL_DONE)
        split->phase = SPLIT_OPENING;
    return fill == FILL_PAUSED ? STEP_WAIT : STEP_AGAIN;
}

static enum step await_upload(struct upload *upload)
{
    struct transfer *transfer = upload->transfer;
    struct multipart *multipart = &upload->split->multipart;
    enum step step = multipart_open(multipart);
    if (step != STEP_DONE)
        return step;
    unsigned status = multipart->leg.response.status;
    if (!multipart->reason) {
        upload->split->phase = SPLIT_SENDING;
    } else if (multipart->crc && !upload->body.checksum_is_crc && (status == 400 || status == 501)) {
        multipart->crc = NULL;
        upload->split->parts->load.wants_crc = false;
    } else {
        if (multipart->reason == REASON_NO_ABORT)
            bucket_rest(transfer->bucket, FACET_MULTIPART, transfer->grant.party, multipart->reason);
        return fall_back(upload, multipart->reason);
    }
    return STEP_AGAIN;
}

static void send_part(struct upload *upload, struct part *part)
{
    struct piece *piece = &part->piece;
    load_describe(upload, &part->load, piece);
    piece->carry = CARRY_ACCESS;
    piece->upload_id = multipart_id(&upload->split->multipart);
    piece->part_number = part->load.offset / upload->split->part_size + 1;
    enum reason resting = why_resting(upload->transfer->bucket, API_UPLOAD_PART);
    transfer_explain(upload->transfer, resting);
    (resting ? piece_send_over_http : piece_send)(piece);
}

// Loads the part again, from device memory into the pool.
static bool stage_part(struct upload *upload, struct part *part)
{
    struct load load = {.offset = part->load.offset, .length = part->load.length, .wants_crc = part->load.wants_crc};
    upload->direct = NULL;
    upload->direct_failed = true;
    if (take_region(upload, &load))
        return false;
    piece_stop(&part->piece);
    part->load = load;
    return true;
}

static enum step recover(struct upload *upload, struct part *part)
{
    struct transfer *transfer = upload->transfer;
    struct piece *piece = &part->piece;
    enum reason reason = piece->reason == REASON_CHECKSUM ? REASON_UNDELIVERED : piece->reason;
    if (piece->over_http)
        return fail_as(upload, &piece->leg);
    if (piece->in_buffer && transfer->original.buffer_on_device && piece_met_fabric_fault(piece) &&
        stage_part(upload, part))
        return STEP_AGAIN;
    if (reason != REASON_SLOW_DOWN && reason != REASON_MEMORY)
        bucket_rest(transfer->bucket, FACET_PART, 0, reason);
    if (part->load.offset == 0)
        return fall_back(upload, reason);
    transfer_explain(transfer, reason);
    if (rdma_is_required())
        return fail(upload, FAILURE_REQUIRED);
    piece_send_over_http(piece);
    return STEP_AGAIN;
}

static void retire(struct upload *upload, struct part *part)
{
    struct split *split = upload->split;
    const struct piece *piece = &part->piece;
    multipart_add_part(&split->multipart, piece->part_number, piece_etag(piece), piece->checksum);
    split->crc = crc_combine(upload->body.crc, split->crc, part->load.crc, part->load.length);
    split->stored += part->load.length;
    if (!piece->over_http) {
        upload->transfer->rdma_bytes += part->load.length;
        bucket_served(upload->transfer->bucket, FACET_PART);
        if (upload->direct_failed && !piece->in_buffer)
            buffer_region_failed(upload->transfer->original.buffer);
        upload->direct_failed &= piece->in_buffer;
    }
    if (upload->copy && !upload->copy_is_whole && split->stored < upload->transfer->original.length) {
        upload->copy = NULL;
        source_forget(&upload->source);
    }
    drop_part(upload, part);
}

static enum step refuse_checksum(struct upload *upload)
{
    if (can_replay(upload))
        return fall_back(upload, REASON_CHECKSUM);
    struct response *response = &upload->split->refusal.response;
    response_set_status(response, 400, "Bad Request");
    text_add(&response->body, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<Error><Code>BadDigest</Code><Message>"
                              "The checksum you specified did not match the calculated checksum.</Message></Error>");
    headers_add(&response->headers, "Content-Type", "application/xml");
    response_set_length(response, response->body.length);
    transfer_explain(upload->transfer, REASON_CHECKSUM);
    return close_with(upload, STEP_DONE);
}

// Not every server checks the whole object's CRC, so the program's is compared here.
static enum step start_completion(struct upload *upload)
{
    struct split *split = upload->split;
    checksum_from_crc(upload->body.crc, split->crc, split->multipart.whole_crc);
    const char *declared = upload->body.checksum_is_crc ? upload_checksum(upload) : split->multipart.whole_crc;
    if (!declared || strcmp(declared, split->multipart.whole_crc) != 0)
        return refuse_checksum(upload);
    split->phase = SPLIT_COMPLETING;
    return STEP_AGAIN;
}

static enum step advance_pieces(struct upload *upload)
{
    enum step step = STEP_WAIT;
    struct part *part;
    DL_FOREACH (upload->split->parts, part) {
        if (piece_advance(&part->piece))
            step = STEP_AGAIN;
        if (part->piece.pushed_back)
            bucket_narrow(upload->transfer->bucket, upload->split->part_count);
        part->piece.pushed_back = false;
        if (part->piece.state == PIECE_UNSTORED)
            return recover(upload, part);
    }
    return step;
}

static enum step send_parts(struct upload *upload)
{
    struct split *split = upload->split;
    uint64_t length = upload->transfer->original.length;
    if (advance_pieces(upload) == STEP_AGAIN)
        return STEP_AGAIN;
    while (split->parts && split->parts->piece.state == PIECE_STORED)
        retire(upload, split->parts);
    if (split->stored == length)
        return start_completion(upload);
    struct part *part = split->parts;
    while (part && part->piece.state != PIECE_IDLE)
        part = part->next;
    if (!part) {
        bool room = split->stored > 0 && split->part_count < transfer_depth(upload->transfer, UINT32_MAX);
        if (split->next < length && room && !add_part(upload))
            return STEP_AGAIN;
        if (split->parts)
            return STEP_WAIT;
        return can_replay(upload) ? fall_back(upload, REASON_MEMORY) : fail(upload, FAILURE_MEMORY);
    }
    enum fill fill = load_advance(upload, &part->load);
    if (fill == FILL_ODD)
        return fail(upload, FAILURE_BODY);
    if (fill == FILL_DONE)
        send_part(upload, part);
    return fill == FILL_PAUSED ? STEP_WAIT : STEP_AGAIN;
}

static enum step await_completion(struct upload *upload)
{
    struct multipart *multipart = &upload->split->multipart;
    enum step step = multipart_complete(multipart);
    if (step != STEP_DONE)
        return step;
    if (multipart->state != MULTIPART_NONE)
        return fail_as(upload, &multipart->leg);
    if (upload->body.checksum_is_crc)
        headers_set(&multipart->leg.response.headers, multipart->crc->header, multipart->whole_crc);
    upload_answer(upload, &multipart->leg);
    return STEP_DONE;
}

static enum step await_closing(struct upload *upload)
{
    struct split *split = upload->split;
    enum step step = multipart_close(&split->multipart);
    if (step != STEP_DONE)
        return step;
    if (split->refusal.response.status && !upload->transfer->failure)
        upload_answer(upload, &split->refusal);
    return upload->transfer->failure ? STEP_DONE : split->ending;
}

enum step split_step(struct upload *upload)
{
    static enum step (*const phases[])(struct upload *) = {load_first, await_upload, send_parts, await_completion,
                                                           await_closing};
    if (upload->transfer->failure && upload->split->phase != SPLIT_CLOSING)
        close_with(upload, STEP_DONE);
    return phases[upload->split->phase](upload);
}

void split_free(struct upload *upload)
{
    struct split *split = upload->split;
    if (!split)
        return;
    close_with(upload, STEP_DONE);
    pool_give(split->spare);
    multipart_free(&split->multipart);
    leg_free(upload->transfer, &split->refusal);
    free(split);
    upload->split = NULL;
}
