#include "core/transfer/window.h"

#include "core/fabric/pool.h"
#include "core/transfer/plan.h"

#include <stdlib.h>

// The second try gets a fresh key, and another rail if there is one.
enum { MOST_TRIES = 2 };

struct window *window_in_buffer(uint64_t first, size_t length, struct region *region, struct buffer_use *buffer,
                                uint64_t offset)
{
    struct window *window = calloc(1, sizeof *window);
    if (!window)
        return NULL;
    window->first = first;
    window->length = length;
    window->region = region;
    window->sentinels = (struct sentinels){.buffer = buffer, .offset = offset, .length = length};
    return window;
}

struct window *window_in_pool(uint64_t first, size_t length, struct region *region)
{
    struct window *window = window_in_buffer(first, length, region, NULL, 0);
    if (window)
        window->sentinels.data = region_data(region);
    else
        pool_give(region);
    return window;
}

static struct leg *current_leg(struct window *window)
{
    return window->rechecking ? &window->recheck : &window->leg;
}

// Where in the window the current request starts.
static size_t current_start(const struct window *window)
{
    return window->rechecking ? window->length - SENTINEL_SIZE : 0;
}

static void lose(struct window *window, enum reason reason, bool blames_server)
{
    window->state = WINDOW_LOST;
    window->reason = reason;
    window->blames_server = blames_server;
}

// An object that comes inline is not read: the program's own request, or a plain leg, will fetch it.
static enum flow refuse_body(void *owner, const char *bytes, size_t length)
{
    (void)owner, (void)bytes, (void)length;
    return FLOW_STOP;
}

static void send_request(struct window *window, struct transfer *transfer, const struct version *version)
{
    size_t start = current_start(window);
    enum reason reason =
        ticket_open(&window->ticket, window->region, window->sentinels.offset + start, window->length - start);
    if (!reason && !(window->rechecking ? sentinels_place_tail : sentinels_place)(&window->sentinels))
        reason = REASON_MEMORY;
    if (reason) {
        lose(window, reason, false);
        return;
    }
    struct leg *leg = current_leg(window);
    version_prepare_leg(version, transfer, leg, window->first + start, window->first + window->length);
    leg_add_token(transfer, leg, &window->ticket);
    leg->sink = refuse_body;
    leg_send(transfer, leg, &version->query);
    window->guessed = !version->known;
    window->state = WINDOW_FLYING;
}

static void start_over(struct window *window, enum ticket_outcome outcome)
{
    ticket_close(&window->ticket, outcome);
    window->rechecking = false;
    window->state = WINDOW_WAITING;
}

static void count_failure(struct window *window, enum reason reason)
{
    // A key shared with a window that failed has died through no fault of this one.
    bool bystander = ticket_revoked(&window->ticket) || current_leg(window)->connection_was_stale;
    unsigned most_tries = current_leg(window)->timed_out && window->is_opening ? 1 : MOST_TRIES;
    start_over(window, bystander ? TICKET_UNCONFIRMED : TICKET_FAILED);
    if (!(bystander ? retry_after_wait(&window->retry) : retry_after_failure(&window->retry, most_tries)))
        lose(window, reason, true);
}

static void check_delivery(struct window *window, struct transfer *transfer, const struct version *version)
{
    enum delivery delivery = sentinels_check(&window->sentinels);
    if (delivery == DELIVERY_DOUBTFUL && !version_binds(version)) {
        // A second request for the last word could be answered from another version.
        lose(window, REASON_NO_VERSION, false);
        return;
    }
    if (delivery == DELIVERY_MISSING || (delivery == DELIVERY_DOUBTFUL && window->rechecking)) {
        count_failure(window, REASON_UNDELIVERED);
        return;
    }
    ticket_close(&window->ticket, TICKET_CONFIRMED);
    window->rechecking = delivery == DELIVERY_DOUBTFUL;
    window->state = window->rechecking ? WINDOW_WAITING : WINDOW_READY;
    bucket_note_delay(transfer->bucket, plan_delay(window->leg.duration, window->length));
}

static void judge_success(struct window *window, struct transfer *transfer, const struct version *version)
{
    const struct leg *leg = current_leg(window);
    uint64_t end = window->first + window->length;
    if (leg->error)
        count_failure(window, REASON_FAILED);
    else if (version_matches(version, &leg->response, window->first + current_start(window), end))
        check_delivery(window, transfer, version);
    else if (window->guessed && version->known)
        start_over(window, TICKET_UNCONFIRMED);
    else
        lose(window, REASON_REPLACED, false);
}

static void judge(struct window *window, struct transfer *transfer, const struct version *version)
{
    const struct leg *leg = current_leg(window);
    enum verdict verdict = dialect_judge(transfer->dialect, &leg->response, window->length - current_start(window));
    if (verdict == VERDICT_UNMARKED && transfer->dialect->reply_is_optional && !leg->error)
        verdict = VERDICT_CONFIRMED;
    if (leg->error == LEG_NOT_SENT) {
        lose(window, REASON_MEMORY, false);
    } else if (verdict == VERDICT_CONFIRMED) {
        judge_success(window, transfer, version);
    } else if (verdict == VERDICT_UNMARKED || verdict == VERDICT_DECLINED) {
        lose(window, verdict == VERDICT_DECLINED ? REASON_DECLINED : REASON_IGNORED, true);
    } else if (verdict == VERDICT_BUSY) {
        window->pushed_back = true;
        start_over(window, TICKET_UNCONFIRMED);
        if (!retry_after_wait(&window->retry))
            lose(window, REASON_SLOW_DOWN, false);
    } else if (!version->known) {
        bool failed = verdict == VERDICT_FAILED && leg->was_sent;
        if (failed)
            count_failure(window, REASON_FAILED);
        // The object may be missing, or shorter than the range. The program's own request will tell.
        if (!failed || (window->state == WINDOW_LOST && !leg->timed_out))
            lose(window, REASON_RESPONSE, false);
    } else if (verdict == VERDICT_FAILED) {
        count_failure(window, REASON_FAILED);
    } else {
        bool gone = version_is_gone(&leg->response);
        lose(window, gone ? REASON_REPLACED : REASON_DECLINED, !gone);
    }
}

bool window_advance(struct window *window, struct transfer *transfer, const struct version *version)
{
    if (window->state == WINDOW_FLYING && current_leg(window)->state == LEG_DONE)
        judge(window, transfer, version);
    if (window->state != WINDOW_WAITING || !retry_is_due(transfer, &window->retry))
        return false;
    send_request(window, transfer, version);
    return true;
}

void window_free(struct window *window, struct transfer *transfer)
{
    ticket_close(&window->ticket, TICKET_UNCONFIRMED);
    sentinels_clear(&window->sentinels, window->state != WINDOW_READY);
    leg_free(transfer, &window->leg);
    leg_free(transfer, &window->recheck);
    if (!window->sentinels.buffer)
        pool_give(window->region);
    free(window);
}
