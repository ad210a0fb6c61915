// Decides what becomes of a transfer: when it starts, and again at the first byte of a large response.
#include "core/base/report.h"
#include "core/transfer/plan.h"
#include "preload/glance.h"
#include "preload/intake.h"
#include "preload/loop.h"
#include "preload/multi.h"
#include "preload/program.h"
#include "preload/relay.h"

#include <stdatomic.h>

#define BETWEEN_STREAM_RESETS (30 * SECOND)

static enum reason why_idle(void)
{
    const struct settings *settings = settings_get();
    return settings->broken ? REASON_BAD_SETTING : settings->mode == MODE_OFF ? REASON_OFF : REASON_NONE;
}

// Everything that can be told without copying the headers or touching a device.
static enum reason screen(struct job *job, bool leading)
{
    enum reason reason = why_idle();
    if (reason || (reason = target_classify(&job->target, &job->detail)))
        return reason;
    if (!job->bucket && !(job->bucket = bucket_get(&job->target, true)))
        return REASON_MEMORY;
    return (reason = transfer_screen(job->bucket, &job->target)) ? reason : intake_screen(job, leading);
}

static enum reason open_transfer(struct job *job)
{
    struct shunt *shunt = job_shunt(job);
    if (!shunt)
        return REASON_MEMORY;
    struct original original;
    intake_original(job, &original);
    enum reason reason = transfer_open(&original, job->bucket, &shunt->driver, &shunt->transfer);
    if (reason)
        return reason;
    shunt->transfer->deadline = job_deadline(job);
    if (!(shunt->loop = loop_take(job->handle->curl, job->target.route)))
        return REASON_BUSY;
    if (job->handle->multi)
        multi_listen_to(job->handle->multi, shunt);
    return REASON_NONE;
}

// `reason` is what came of starting the transfer.
static void enter(struct job *job, enum job_phase phase, enum reason reason)
{
    job->reason = reason;
    if (reason) {
        job_close_transfer(job);
        return;
    }
    job->phase = phase;
    job->shunt->wake = 0;
    if (phase == JOB_OURS)
        program_start(job);
}

static void begin_upload(struct job *job, bool measured)
{
    if (job->payload < settings_get()->min_size || job->payload == 0) {
        job->reason = measured || job->length >= 0 ? REASON_SMALL : REASON_UNKNOWN_LENGTH;
        return;
    }
    enum reason reason = screen(job, true);
    if (!reason && !measured)
        reason = REASON_UNKNOWN_LENGTH;
    if (!reason && !(reason = open_transfer(job)))
        reason = transfer_upload(job->shunt->transfer);
    enter(job, JOB_OURS, reason);
    if (reason && job->target.endpoint)
        job_fail_as_required(job);
}

// Then our requests lead even where the bucket's history says that the program's own would be quicker.
static bool leads_regardless(const struct job *job)
{
    return job->memory.buffer || rdma_is_required();
}

// How large a whole object probably is. 0 leaves the lead to the program's own request.
static uint64_t likely_size(struct job *job)
{
    const struct bucket *bucket = job->bucket = bucket_get(&job->target, false);
    uint64_t likely = bucket ? bucket_likely_size(bucket) : 0;
    if (job->memory.buffer && (!bucket || !bucket->recent_sizes[0] || likely > job->memory.size))
        return job->memory.size;
    // A window needs its exact length, so where sizes vary the last one has to wait for HEAD.
    bool too_slow = likely && bucket_sizes_vary(bucket) && !plan_second_wait_pays(likely, bucket->delay);
    return too_slow && !leads_regardless(job) ? 0 : likely;
}

// A window of the wrong length is a wasted request, so the program's own leads until a range is filled again.
static bool range_is_likely_wrong(const struct job *job)
{
    return job->range_length && !leads_regardless(job) && bucket_ranges_overshoot(job->bucket);
}

static void begin_download(struct job *job)
{
    const struct options *options = &job->handle->options;
    struct extent range;
    bool closed, ranged = intake_range(options, &range, &closed);
    job->is_whole = !ranged && !options_obstacle(options, true);
    job->may_take_over = true;
    if (job->handle->glance)
        return;
    uint64_t length = closed ? range.end - range.first : job->is_whole ? likely_size(job) : 0;
    if (length < settings_get()->min_size || length == 0) {
        job->may_take_over = !closed;
        return;
    }
    bool needs_own_head = options_obstacle(options, true) || intake_header(options, "if-range") ||
                          (job->memory.buffer && length > job->memory.size);
    enum reason reason = screen(job, false);
    job->range_length = !reason && closed ? length : 0;
    if (!reason && (needs_own_head || job->target.query_shapes_head || range_is_likely_wrong(job)))
        return;
    if (!reason && !(reason = open_transfer(job)))
        reason = closed ? transfer_download_range(job->shunt->transfer, &range)
                        : transfer_download_whole(job->shunt->transfer, length);
    job->may_take_over = false;
    enter(job, JOB_OURS, reason);
}

// A takeover resets the program's stream with megabytes on their way. nghttp2 counts each late frame against the
// connection, and after a few such resets in a row it closes that under the program's other transfers.
static bool may_reset_stream(const struct job *job)
{
    static _Atomic micros not_before;
    long version = 0;
    HANDLE_GET(job->handle, HTTP_VERSION, &version);
    if (version != CURL_HTTP_VERSION_2_0)
        return true;
    micros now = clock_now(), due = not_before;
    return now >= due && atomic_compare_exchange_strong(&not_before, &due, now + BETWEEN_STREAM_RESETS);
}

static bool takeover_pays(const struct job *job, uint64_t length)
{
    curl_off_t asked = 0, answered = 0;
    HANDLE_GET(job->handle, PRETRANSFER_TIME_T, &asked);
    HANDLE_GET(job->handle, STARTTRANSFER_TIME_T, &answered);
    micros wait = answered > asked ? answered - asked : 0;
    // The first large object is always tried: a process may move no other.
    bool is_first = !job->bucket->delay;
    bucket_note_delay(job->bucket, wait);
    if (rdma_is_required())
        return true;
    return (is_first || job->insists || plan_second_wait_pays(length, job->bucket->delay)) && may_reset_stream(job);
}

void job_hold(struct job *job, uint64_t length)
{
    long redirects = 0;
    HANDLE_GET(job->handle, REDIRECT_COUNT, &redirects);
    enum reason reason = screen(job, false);
    if (!reason)
        reason = redirects ? REASON_RESPONSE : takeover_pays(job, length) ? open_transfer(job) : REASON_UNDER_WAY;
    if (!reason)
        reason = transfer_take_over(job->shunt->transfer, &job->head);
    enter(job, JOB_HELD, reason);
}

static bool has_fields(const struct options *options)
{
    return options->method == METHOD_POST && options->fields;
}

static bool uses_buffer(const struct options *options, enum verb verb)
{
    return options->buffer && verb != VERB_OTHER && !has_fields(options);
}

static void open_memory(struct job *job, struct buffer *buffer)
{
    struct memory *memory = &job->memory;
    memory->buffer = buffer;
    if (!buffer || !(memory->use = buffer_use_begin(buffer)))
        job_fail(job, CURLE_OUT_OF_MEMORY, "s3shunt: out of memory");
    else if (buffer_use_error(memory->use))
        program_buffer_failed(job);
}

// Returns whether an upload's length is beyond doubt.
static bool find_payload(struct job *job, enum verb verb, bool fields_on_device)
{
    const struct options *options = &job->handle->options;
    struct memory *memory = &job->memory;
    memory->is_fields = has_fields(options);
    memory->on_device = fields_on_device;
    if (uses_buffer(options, verb)) {
        memory->size = buffer_size(options->buffer);
        memory->on_device = address_is_on_device(options->buffer_data);
        open_memory(job, buffer_retain(options->buffer));
    }
    if (verb == VERB_GET)
        return true;
    bool measured = intake_measure_upload(job);
    if (memory->is_fields && (fields_on_device || (job->target.endpoint && job->payload >= settings_get()->min_size))) {
        memory->size = (uint64_t)job->length;
        open_memory(job, buffer_name((void *)options->fields, memory->size));
    }
    if (memory->buffer && (uint64_t)job->length > memory->size)
        job_fail(job, CURLE_READ_ERROR, "s3shunt: the upload is larger than its buffer");
    // libcurl must never read it, and would for the payload hash of this or a later request.
    if (fields_on_device)
        HANDLE_SET(job->handle, POSTFIELDS, NULL);
    if (fields_on_device && options->fields_size < 0)
        job_fail(job, CURLE_BAD_FUNCTION_ARGUMENT, "s3shunt: fields in device memory need CURLOPT_POSTFIELDSIZE");
    return measured;
}

// Says whether the request is a PUT or GET of an S3 object that is to be shunted or reported.
static bool locate(struct target *target, const struct options *options, const char *url)
{
    if (!url || !url_split(url, &target->url))
        return false;
    if (options->port)
        target->url.port = (uint16_t)options->port;
    target->endpoint = endpoint_find(&target->url);
    if (!target->endpoint || why_idle() || (target->url.https && !target->endpoint->cleartext)) {
        bool refused_aloud = target->endpoint && rdma_is_required();
        if (!(refused_aloud || report_wanted()) || !(target->endpoint || intake_looks_like_s3(options, &target->url)))
            return false;
    }
    return target_locate(target, intake_host(options));
}

static void move_span(struct span *span, const char *from, size_t length, const char *to)
{
    if (span->start >= from && span->start <= from + length)
        span->start = to + (span->start - from);
}

// The job keeps its own URL, since the program may set the next one before this transfer has been collected.
static struct job *job_new(struct handle *handle, const struct target *target, const char *url)
{
    size_t length = url ? strlen(url) : 0;
    struct job *job = malloc(sizeof *job + length + 1);
    if (!job)
        return NULL;
    *job = (struct job){.handle = handle, .target = *target, .began = clock_now()};
    memcpy(job->url, url ? url : "", length + 1);
    struct target *own = &job->target;
    struct span *spans[] = {&own->url.host, &own->url.path, &own->url.query, &own->bucket, &own->host};
    for (size_t i = 0; url && i < COUNT(spans); i++)
        move_span(spans[i], url, length, job->url);
    return job;
}

static void begin(struct job *job, enum verb verb, bool fields_on_device)
{
    job->target.upload = verb != VERB_GET;
    bool measured = find_payload(job, verb, fields_on_device);
    if (job->is_s3 && !job->result) {
        job->target.route = job->target.endpoint ? intake_route(&job->handle->options) : 0;
        if (verb == VERB_PUT)
            begin_upload(job, measured);
        else
            begin_download(job);
    }
    if (job->phase == JOB_OURS)
        return;
    if (job->result) {
        program_start(job);
        job_finish(job);
    } else {
        job_run_original(job);
    }
}

__attribute__((noinline)) static bool make_job(struct handle *handle)
{
    const struct options *options = &handle->options;
    enum verb verb = intake_verb(options);
    bool fields_on_device = has_fields(options) && address_is_on_device(options->fields);
    bool has_memory = fields_on_device || uses_buffer(options, verb);
    bool may_be_s3 = verb != VERB_OTHER && (settings_get()->endpoint_count > 0 || report_wanted());
    if (!may_be_s3 && !has_memory)
        return true;
    char *parsed = NULL;
    if (options->parsed_url)
        handle->curl->url_get(options->parsed_url, CURLUPART_URL, &parsed, 0);
    const char *url = options->parsed_url ? parsed : options->strings[STRING_URL];
    struct target target = {0};
    bool is_s3 = may_be_s3 && locate(&target, options, url);
    bool wanted = (is_s3 || has_memory) && handle_is_genuine(handle);
    if (wanted && (handle->job = job_new(handle, &target, url))) {
        handle->job->is_s3 = is_s3;
        begin(handle->job, verb, fields_on_device);
    }
    if (parsed)
        handle->curl->free(parsed);
    return handle->job || !has_memory;
}

bool job_begin(struct handle *handle)
{
    if (handle->job)
        job_free(handle->job);
    return glance_suffices(handle) || make_job(handle);
}

void job_begin_late(struct handle *handle)
{
    if (handle->options.buffer || intake_verb(&handle->options) != VERB_GET || !make_job(handle) || !handle->job)
        return;
    curl_off_t elapsed = 0;
    HANDLE_GET(handle, STARTTRANSFER_TIME_T, &elapsed);
    handle->job->began -= elapsed;
    relay_catch_up(handle->job);
}
