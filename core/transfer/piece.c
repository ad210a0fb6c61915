#include "core/transfer/piece.h"

#include "core/s3/xml.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_TRIES = 2, MD5_SIZE = 16 };
static const char md5_of_nothing[] = "1B2M2Y8AsgTpgAmY7PhCfg==";

static bool is_part(const struct piece *piece)
{
    return piece->upload_id.length > 0;
}

static const char *unquoted(const char *etag)
{
    return etag + (*etag == '"');
}

const char *piece_etag(const struct piece *piece)
{
    const char *etag = headers_get(&piece->leg.response.headers, "etag");
    return etag && *etag ? etag : NULL;
}

bool piece_etag_is_md5(const struct piece *piece, const char *md5)
{
    const char *etag = piece_etag(piece);
    char respelt[CHECKSUM_TEXT_SIZE];
    return etag && strcspn(unquoted(etag), "\"") == (size_t)2 * MD5_SIZE &&
           checksum_from_hex(unquoted(etag), MD5_SIZE, respelt) && strcmp(respelt, md5) == 0;
}

bool piece_met_fabric_fault(const struct piece *piece)
{
    return piece->reason == REASON_FAILED;
}

static bool supply(void *owner, uint64_t offset, char *into, size_t length)
{
    const struct piece *piece = owner;
    if (piece->in_buffer)
        return buffer_read(piece->transfer->original.buffer, piece->at + offset, into, length);
    memcpy(into, region_data(piece->region) + piece->at + offset, length);
    return true;
}

static void give_up(struct piece *piece, enum reason reason)
{
    ticket_close(&piece->ticket, TICKET_UNCONFIRMED);
    piece->state = PIECE_UNSTORED;
    piece->reason = reason;
}

static void send_request(struct piece *piece)
{
    struct transfer *transfer = piece->transfer;
    struct leg *leg = &piece->leg;
    leg_prepare(transfer, leg, LEG_PUT, piece->carry);
    if (piece->checksum_header)
        headers_set(&leg->headers, piece->checksum_header, piece->checksum);
    if (piece->over_http) {
        leg->timeout = 0;
        leg->body_length = piece->length;
        leg->supply = supply;
        leg->owner = piece;
        if (piece->repaired_etag)
            headers_add(&leg->headers, "If-Match", piece->repaired_etag);
    } else {
        enum reason reason = ticket_open(&piece->ticket, piece->region, piece->at, piece->length);
        if (reason) {
            give_up(piece, reason);
            return;
        }
        leg_add_token(transfer, leg, &piece->ticket);
    }
    struct text query = {0};
    if (is_part(piece))
        text_format(&query, "partNumber=%" PRIu64 "&uploadId=%.*s", piece->part_number, SPAN_FORMAT(piece->upload_id));
    leg_send(transfer, leg, &query);
    text_free(&query);
    piece->state = PIECE_FLYING;
}

static void begin(struct piece *piece, bool over_http)
{
    piece->over_http = over_http;
    piece->retry = (struct retry){0};
    piece->reason = REASON_NONE;
    piece->may_be_misstored = piece->emptied = piece->dropped_checksum = false;
    send_request(piece);
}

void piece_send(struct piece *piece)
{
    begin(piece, false);
}

void piece_send_over_http(struct piece *piece)
{
    begin(piece, true);
}

static void try_again_if(struct piece *piece, bool allowed, enum reason otherwise)
{
    give_up(piece, otherwise);
    if (allowed)
        piece->state = PIECE_WAITING;
}

static void confirm(struct piece *piece)
{
    struct bucket *bucket = piece->transfer->bucket;
    ticket_close(&piece->ticket, TICKET_CONFIRMED);
    piece->state = PIECE_STORED;
    piece->reason = REASON_NONE;
    piece->may_be_misstored = false;
    if (is_part(piece))
        bucket->proved = true;
    if (piece->length > bucket->largest_confirmed)
        bucket->largest_confirmed = piece->length;
    if (piece->dropped_checksum)
        bucket_rest(bucket, FACET_ADDED_CRC, 0, REASON_DECLINED);
}

static void ask_the_store(struct piece *piece)
{
    struct text query = {0};
    if (is_part(piece))
        text_format(&query, "max-parts=1&part-number-marker=%" PRIu64 "&uploadId=%.*s", piece->part_number - 1,
                    SPAN_FORMAT(piece->upload_id));
    leg_prepare(piece->transfer, &piece->check, is_part(piece) ? LEG_GET : LEG_HEAD, CARRY_ACCESS);
    leg_send(piece->transfer, &piece->check, &query);
    text_free(&query);
    piece->state = PIECE_CHECKING;
}

static bool same_etag(const char *one, const char *other)
{
    size_t length = one ? strcspn(unquoted(one), "\"") : 0;
    return length > 0 && strcspn(unquoted(other), "\"") == length &&
           memcmp(unquoted(one), unquoted(other), length) == 0;
}

// The length that the store shows under the ETag that this request returned.
static bool stored_length(const struct piece *piece, uint64_t *length)
{
    const struct response *shown = &piece->check.response;
    if (!leg_succeeded(&piece->check))
        return false;
    if (!is_part(piece))
        return same_etag(headers_get(&shown->headers, "etag"), piece_etag(piece)) &&
               number_parse(headers_get(&shown->headers, "content-length"), length);
    struct text number = {0}, etag = {0}, size = {0};
    uint64_t part_number;
    bool found = xml_find(&shown->body, "ListPartsResult/Part/PartNumber", &number) &&
                 xml_find(&shown->body, "ListPartsResult/Part/ETag", &etag) &&
                 xml_find(&shown->body, "ListPartsResult/Part/Size", &size) &&
                 number_parse(number.data, &part_number) && part_number == piece->part_number &&
                 same_etag(etag.data, piece_etag(piece)) && number_parse(size.data, length);
    text_free(&number);
    text_free(&etag);
    text_free(&size);
    return found;
}

static void judge_check(struct piece *piece)
{
    uint64_t length;
    bool shown = stored_length(piece, &length);
    piece->emptied = shown && length == 0;
    // A key that may only write is shown nothing, and then the server's own word must do.
    bool confirmed = piece->verdict == VERDICT_CONFIRMED;
    unsigned status = piece->check.response.status;
    bool may_not_look = status == 403 || status == 405 || status == 501;
    if (shown ? length == piece->length : confirmed && may_not_look)
        confirm(piece);
    else
        give_up(piece, confirmed && !piece->emptied ? REASON_UNDELIVERED : REASON_IGNORED);
}

static void judge_success(struct piece *piece)
{
    const struct response *response = &piece->leg.response;
    const char *echo = piece->checksum_header ? headers_get(&response->headers, piece->checksum_header) : NULL;
    bool length_is_open = !echo && !dialect_states_count(piece->transfer->dialect, response);
    piece->may_be_misstored = true;
    piece->emptied = piece_etag_is_md5(piece, md5_of_nothing);
    if (piece->emptied || (piece->verdict == VERDICT_UNMARKED && !piece_etag(piece)))
        give_up(piece, REASON_IGNORED);
    else if (piece->verdict == VERDICT_FAILED || piece->leg.error || (echo && strcmp(echo, piece->checksum) != 0) ||
             (length_is_open && !piece_etag(piece)))
        give_up(piece, REASON_UNDELIVERED);
    else if (piece->verdict == VERDICT_UNMARKED || length_is_open)
        ask_the_store(piece);
    else
        confirm(piece);
}

static bool refused_as_mismatch(const struct response *response)
{
    return response_error_mentions(response, "mismatch") || response_error_mentions(response, "baddigest");
}

static void judge_refusal(struct piece *piece)
{
    const struct response *response = &piece->leg.response;
    if (response->status == 400 && refused_as_mismatch(response)) {
        // The program's own checksum may be wrong. Ours is right, so the server did not read what we offered.
        give_up(piece, piece->checksum_is_optional ? REASON_IGNORED : REASON_CHECKSUM);
        return;
    }
    bool about_rdma = response_error_mentions(response, "rdma");
    // After an unrelated refusal, a try without the checksum would succeed and leave later uploads unchecked too.
    bool may_be_the_checksum = piece->checksum_header && piece->checksum_is_optional && !about_rdma &&
                               strcasestr(text_string(&response->body), "checksum") &&
                               (response->status == 400 || (response->status == 501 && is_part(piece)));
    if (may_be_the_checksum) {
        piece->checksum_header = NULL;
        piece->dropped_checksum = true;
    }
    bool declined = piece->verdict == VERDICT_DECLINED || about_rdma;
    try_again_if(piece, may_be_the_checksum, declined ? REASON_DECLINED : REASON_RESPONSE);
}

static void judge(struct piece *piece)
{
    const struct leg *leg = &piece->leg;
    piece->verdict = dialect_judge(piece->transfer->dialect, &leg->response, piece->length);
    piece->may_be_misstored |= leg_went_unanswered(leg);
    if (leg->error == LEG_NOT_SENT) {
        give_up(piece, REASON_MEMORY);
    } else if (piece->verdict == VERDICT_DECLINED || piece->verdict == VERDICT_REFUSED) {
        judge_refusal(piece);
    } else if (response_succeeded(&leg->response)) {
        judge_success(piece);
    } else if (piece->verdict == VERDICT_BUSY) {
        piece->pushed_back = true;
        try_again_if(piece, retry_after_wait(&piece->retry), REASON_SLOW_DOWN);
    } else if (ticket_revoked(&piece->ticket) || leg->connection_was_stale) {
        try_again_if(piece, retry_after_wait(&piece->retry), REASON_FAILED);
    } else {
        ticket_close(&piece->ticket, TICKET_FAILED);
        // One long silence is enough for a program that is waiting.
        try_again_if(piece, !leg->timed_out && retry_after_failure(&piece->retry, MOST_TRIES), REASON_FAILED);
    }
}

static void judge_http(struct piece *piece)
{
    if (leg_succeeded(&piece->leg))
        piece->state = PIECE_STORED;
    else
        try_again_if(piece, retry_after_leg(&piece->retry, &piece->leg), REASON_RESPONSE);
}

bool piece_advance(struct piece *piece)
{
    if (piece->state == PIECE_FLYING && piece->leg.state == LEG_DONE)
        (piece->over_http ? judge_http : judge)(piece);
    else if (piece->state == PIECE_CHECKING && piece->check.state == LEG_DONE)
        judge_check(piece);
    else if (piece->state == PIECE_WAITING && retry_is_due(piece->transfer, &piece->retry))
        send_request(piece);
    else
        return false;
    return true;
}

void piece_stop(struct piece *piece)
{
    if (!piece->transfer)
        return;
    ticket_close(&piece->ticket, TICKET_UNCONFIRMED);
    leg_free(piece->transfer, &piece->leg);
    leg_free(piece->transfer, &piece->check);
    piece->state = PIECE_IDLE;
}
