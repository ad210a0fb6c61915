#include "core/transfer/download.h"

#include "core/fabric/pool.h"
#include "core/transfer/plan.h"
#include "core/transfer/stream.h"
#include "core/transfer/window.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#define SMALLEST_WINDOW (512 * KIB)
// While RDMA is not to be had, HTTP brings this much before we look again.
#define HTTP_STRETCH (256 * MIB)
// One step delivers at most a window, in slices, and yields after this long.
#define SLICE (256 * KIB)
#define LONGEST_STEP (20 * MILLISECOND)
#define READER_SAMPLE (200 * MILLISECOND)

// Where the head that the program sees comes from.
enum lead { LEAD_WINDOW, LEAD_HEAD, LEAD_ORIGINAL };

struct download {
    struct transfer *transfer;
    enum lead lead;
    struct leg head;
    struct version version;
    uint64_t first, end; // a guess until the version is known
    uint64_t next;       // the first byte that no window or stream covers
    bool committed;      // the program's own request can no longer do the job

    struct window *windows;
    unsigned window_count;
    struct region *direct; // the program's own buffer, registered
    bool direct_failed;
    struct stream stream;

    micros held_since, held; // how long finished windows have waited for the program
    uint64_t taken_while_held;
};

static void drop_windows_from(struct download *download, struct window *window)
{
    if (window)
        download->next = window->first;
    for (struct window *following; window; window = following) {
        following = window->next;
        DL_DELETE(download->windows, window);
        download->window_count--;
        window_free(window, download->transfer);
    }
}

static enum step end_with(struct download *download, enum step step)
{
    drop_windows_from(download, download->windows);
    stream_stop(&download->stream);
    leg_free(download->transfer, &download->head);
    return step;
}

static enum step leave_to_original(struct download *download, enum reason reason)
{
    transfer_explain(download->transfer, reason);
    download->transfer->undecided =
        download->lead != LEAD_ORIGINAL && (reason == REASON_RESPONSE || reason == REASON_REPLACED);
    return end_with(download, STEP_ORIGINAL);
}

// Fetches from `next` on over HTTP.
static enum step go_by_http(struct download *download, enum reason reason, uint64_t length)
{
    if (!download->committed)
        return leave_to_original(download, reason);
    transfer_explain(download->transfer, reason);
    if (rdma_is_required() && reason != REASON_REPLACED && reason != REASON_SLOW_PROGRAM) {
        transfer_fail(download->transfer, FAILURE_REQUIRED);
        return STEP_AGAIN;
    }
    uint64_t first = download->next;
    // What is left must be enough for a window, and a temporary credential might not last until the next request.
    bool to_the_end = download->end - first - MIN(length, download->end - first) < SENTINEL_SIZE ||
                      (length == HTTP_STRETCH && transfer_has_temporary_credential(download->transfer));
    download->next = to_the_end ? download->end : first + length;
    stream_start(&download->stream, first, download->next);
    return STEP_AGAIN;
}

// Settles the version and the true extent from the first response that states them.
static enum reason learn(struct download *download, const struct response *response, const struct extent *extent)
{
    const struct original *original = &download->transfer->original;
    if (download->lead != LEAD_WINDOW)
        download->end = extent->end;
    download->end = MIN(download->end, extent->size);
    uint64_t length = download->end - download->first;
    if (length < MAX(settings_get()->min_size, SENTINEL_SIZE))
        return REASON_SMALL;
    if (original->buffer && length > original->buffer_size)
        return REASON_TOO_LARGE;
    if (original->decodes && headers_get(&response->headers, "content-encoding"))
        return REASON_ENCODED;
    if (!version_learn(&download->version, response, extent->size))
        return REASON_MEMORY;
    bool one_request = download->lead == LEAD_WINDOW && download->windows->length == length;
    if (!one_request && !version_binds(&download->version))
        return REASON_NO_VERSION;
    // A guessed window goes if it passes the true end, or stops too short of it for another to follow.
    struct window *window = download->windows;
    while (window && (window->first + window->length == download->end ||
                      window->first + window->length + SENTINEL_SIZE <= download->end))
        window = window->next;
    drop_windows_from(download, window);
    return REASON_NONE;
}

static enum reason learn_from_lead(struct download *download)
{
    struct extent extent;
    const struct leg *leg = download->lead == LEAD_HEAD ? &download->head : &download->windows->leg;
    if (leg->state != LEG_DONE)
        return REASON_NONE;
    bool stated = !leg->error && leg->response.status == (download->lead == LEAD_HEAD ? 200 : 206) &&
                  response_extent(&leg->response, &extent) && extent.first == download->first;
    if (stated && download->lead == LEAD_HEAD)
        bucket_note_delay(download->transfer->bucket, leg->duration);
    if (stated)
        return learn(download, &leg->response, &extent);
    // A window's own verdict says more.
    return download->lead == LEAD_HEAD ? REASON_RESPONSE : REASON_NONE;
}

static enum reason add_window(struct download *download)
{
    struct transfer *transfer = download->transfer;
    uint64_t first = download->next, remaining = download->end - first;
    size_t length = plan_window(remaining, settings_get()->window);
    struct window *window;
    if (download->direct) {
        window = window_in_buffer(first, length, download->direct, transfer->original.buffer, first - download->first);
    } else {
        struct region *region;
        size_t least = download->windows ? length : MIN(length, SMALLEST_WINDOW);
        enum reason reason = pool_take(least, length, &transfer->grant, &region);
        if (reason)
            return reason;
        if (region_size(region) < length)
            length = plan_window(remaining, region_size(region));
        window = window_in_pool(first, length, region);
    }
    if (!window)
        return REASON_MEMORY;
    window->is_opening = !download->committed;
    DL_APPEND(download->windows, window);
    download->window_count++;
    download->next += length;
    return REASON_NONE;
}

// Returns why there can be no window, when there is none.
static enum reason add_windows(struct download *download)
{
    if (download->next == download->end || stream_is_open(&download->stream))
        return REASON_NONE;
    enum reason reason = why_resting(download->transfer->bucket, API_GET_OBJECT);
    unsigned depth = plan_depth(download->transfer->bucket->delay, settings_get()->window);
    // Cache is no concern where nothing is copied.
    depth = transfer_depth(download->transfer, download->direct ? 2 * depth : depth);
    while (!reason && download->next < download->end && download->window_count < depth)
        reason = add_window(download);
    return download->windows ? REASON_NONE : reason;
}

static enum step replace_lost(struct download *download, struct window *window)
{
    struct transfer *transfer = download->transfer;
    enum reason reason = window->reason;
    bool blames_server = window->blames_server;
    bool fabric_failed = reason == REASON_FAILED || reason == REASON_UNDELIVERED;
    bool no_room = !blames_server && (reason == REASON_MEMORY || reason == REASON_MEMLOCK);
    bool stage = window->sentinels.buffer && (no_room || (fabric_failed && transfer->original.buffer_on_device));
    uint64_t length = blames_server ? HTTP_STRETCH : window->length;
    stream_stop(&download->stream);
    drop_windows_from(download, window);
    if (stage) {
        download->direct = NULL;
        download->direct_failed = blames_server;
        return STEP_AGAIN;
    }
    if (blames_server)
        bucket_rest(transfer->bucket, FACET_GET, 0, reason);
    return go_by_http(download, reason, length);
}

static enum step advance_windows(struct download *download)
{
    enum step step = STEP_WAIT;
    unsigned flying = 0, depth = bucket_depth(download->transfer->bucket, download->window_count);
    struct window *window;
    DL_FOREACH (download->windows, window) {
        // Until the version is known, only the response that may state it can be judged.
        bool leads = download->lead == LEAD_WINDOW && window == download->windows;
        bool held_back = window->state == WINDOW_WAITING ? flying >= depth : !download->version.known && !leads;
        if (!held_back && window_advance(window, download->transfer, &download->version))
            step = STEP_AGAIN;
        if (window->state == WINDOW_LOST)
            return replace_lost(download, window);
        if (window->pushed_back)
            bucket_narrow(download->transfer->bucket, depth);
        window->pushed_back = false;
        flying += window->state != WINDOW_READY;
    }
    return step;
}

// Makes the first window's head describe the whole range.
static void widen_head(const struct download *download, struct window *window)
{
    struct response *response = &window->leg.response;
    struct text range = {0};
    text_format(&range, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, download->first, download->end - 1,
                download->version.size);
    headers_set(&response->headers, "Content-Range", text_string(&range));
    response->headers.failed |= range.failed;
    text_free(&range);
    response_set_length(response, download->end - download->first);
    if (window->first + window->length != download->end)
        headers_remove(&response->headers, "x-amz-checksum-*");
}

static enum step commit(struct download *download)
{
    download->committed = true;
    bucket_served(download->transfer->bucket, FACET_GET);
    if (download->lead == LEAD_ORIGINAL)
        return STEP_COMMITTED;
    if (download->lead == LEAD_WINDOW)
        widen_head(download, download->windows);
    leg_answer(download->transfer, download->lead == LEAD_HEAD ? &download->head : &download->windows->leg);
    return STEP_AGAIN;
}

// A reader this slow gains nothing from RDMA, and its credential might not last until the final window.
static bool reader_is_slow(struct download *download, micros now)
{
    download->held += now - download->held_since;
    download->held_since = now;
    if (download->held < READER_SAMPLE)
        return false;
    uint64_t per_second = download->taken_while_held * SECOND / (uint64_t)download->held;
    download->held = 0;
    download->taken_while_held = 0;
    return per_second < 16 * MIB || (per_second < 256 * MIB && (download->end - download->next) / per_second > 60);
}

static enum flow deliver_slices(struct download *download, struct window *window, micros began)
{
    struct transfer *transfer = download->transfer;
    enum flow flow = FLOW_GO;
    size_t slice = transfer->original.buffer ? window->length : SLICE;
    do {
        const char *bytes = window->sentinels.buffer ? NULL : window->sentinels.data + window->delivered;
        size_t taken = 0;
        flow = transfer->driver->calls->write(transfer->driver, bytes, MIN(slice, window->length - window->delivered),
                                              &taken);
        window->delivered += taken;
        transfer->rdma_bytes += taken;
        download->taken_while_held += taken;
    } while (flow == FLOW_GO && window->delivered < window->length && clock_now() - began < LONGEST_STEP);
    return flow;
}

static enum step deliver(struct download *download, struct window *window)
{
    struct transfer *transfer = download->transfer;
    micros began = clock_now();
    if (!download->held_since)
        download->held_since = began;
    if (download->direct_failed && !window->sentinels.buffer) {
        buffer_region_failed(transfer->original.buffer);
        download->direct_failed = false;
    }
    enum flow flow = deliver_slices(download, window, began);
    if (flow == FLOW_STOP)
        transfer_fail(transfer, FAILURE_STOPPED);
    bool at_risk = flow != FLOW_STOP && download->next < download->end && transfer_has_temporary_credential(transfer) &&
                   !stream_is_open(&download->stream);
    bool slow = at_risk && reader_is_slow(download, clock_now());
    if (window->delivered == window->length) {
        DL_DELETE(download->windows, window);
        download->window_count--;
        download->held_since = 0;
        window_free(window, transfer);
    }
    if (slow)
        return go_by_http(download, REASON_SLOW_PROGRAM, UINT64_MAX);
    if (at_risk && flow == FLOW_PAUSE)
        transfer_wake_at(transfer, began + READER_SAMPLE);
    return flow == FLOW_PAUSE ? STEP_WAIT : STEP_AGAIN;
}

enum step download_step(struct download *download)
{
    if (download->transfer->failure)
        return end_with(download, STEP_DONE);
    enum reason reason = REASON_NONE;
    bool has_lead = download->lead == LEAD_HEAD || download->windows;
    if (!download->version.known && has_lead && (reason = learn_from_lead(download)))
        return leave_to_original(download, reason);
    if ((reason = add_windows(download)))
        return go_by_http(download, reason, HTTP_STRETCH);
    // Requests go out before anything is delivered, so that the server works while the program does.
    enum step step = advance_windows(download);
    if (step != STEP_WAIT)
        return step;
    struct window *window = download->windows;
    if (!window && download->committed)
        return stream_is_open(&download->stream) ? stream_step(&download->stream) : STEP_DONE;
    if (!window || window->state != WINDOW_READY)
        return STEP_WAIT;
    return download->committed ? deliver(download, window) : commit(download);
}

static struct download *download_new(struct transfer *transfer, enum lead lead, uint64_t first, uint64_t end)
{
    struct download *download = transfer->download = calloc(1, sizeof *download);
    if (!download)
        return NULL;
    download->transfer = download->stream.transfer = transfer;
    download->stream.version = &download->version;
    download->lead = lead;
    download->first = download->next = first;
    download->end = end;
    version_init(&download->version, &transfer->original.target);
    if (transfer->original.buffer)
        download->direct = buffer_region(transfer->original.buffer, &transfer->grant);
    return download;
}

enum reason transfer_download_range(struct transfer *transfer, const struct extent *range)
{
    if (range->end - range->first < SENTINEL_SIZE)
        return REASON_SMALL;
    return download_new(transfer, LEAD_WINDOW, range->first, range->end) ? REASON_NONE : REASON_MEMORY;
}

enum reason transfer_download_whole(struct transfer *transfer, uint64_t likely_size)
{
    if (likely_size < SENTINEL_SIZE)
        return REASON_SMALL;
    if (bucket_sizes_vary(transfer->bucket))
        likely_size = plan_guess(likely_size, settings_get()->window);
    struct download *download = download_new(transfer, LEAD_HEAD, 0, likely_size);
    if (!download)
        return REASON_MEMORY;
    leg_prepare(transfer, &download->head, LEG_HEAD, CARRY_ALL);
    leg_send(transfer, &download->head, &download->version.query);
    return REASON_NONE;
}

enum reason transfer_take_over(struct transfer *transfer, const struct text *head)
{
    struct response response = {0};
    struct extent extent;
    enum reason reason = REASON_RESPONSE;
    if (response_parse(&response, head) && response_extent(&response, &extent)) {
        struct download *download = download_new(transfer, LEAD_ORIGINAL, extent.first, extent.end);
        reason = download ? learn(download, &response, &extent) : REASON_MEMORY;
    }
    response_free(&response);
    return reason;
}

void download_free(struct download *download)
{
    if (!download)
        return;
    end_with(download, STEP_DONE);
    version_free(&download->version);
    free(download);
}
