// Drives a job's state machine, and ends the job.
#include "core/base/report.h"
#include "preload/loop.h"
#include "preload/multi.h"
#include "preload/program.h"
#include "preload/relay.h"
#include "preload/wire.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

// A turn is kept short, for the sake of the program's other handles.
#define LONGEST_TURN (2 * MILLISECOND)
// The progress callback is called at least this often, and more often when it may be waiting to resume the transfer.
#define TICK SECOND
#define PAUSED_TICK (50 * MILLISECOND)

static const struct driver_calls driver_calls = {wire_start,   wire_resume,    wire_release,
                                                 program_read, program_answer, program_write};

struct shunt *job_shunt(struct job *job)
{
    if (!job->shunt && (job->shunt = calloc(1, sizeof *job->shunt))) {
        job->shunt->driver.calls = &driver_calls;
        job->shunt->job = job;
        job->shunt->receive_total = -1;
        job->shunt->epoch = process_epoch();
    }
    return job->shunt;
}

void job_fail(struct job *job, CURLcode result, const char *format, ...)
{
    if (job->result)
        return;
    job->result = result;
    if (!job_shunt(job))
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(job->shunt->message, sizeof job->shunt->message, format, arguments);
    va_end(arguments);
}

void job_fail_as_required(struct job *job)
{
    const struct settings *settings = settings_get();
    const struct reason_text *why = reason_text(job->reason);
    if (settings->mode == MODE_REQUIRE && !settings->broken && job->target.endpoint)
        job_fail(job, job->target.upload ? CURLE_SEND_ERROR : CURLE_RECV_ERROR,
                 "s3shunt: RDMA is required, but was not used (%s). %s", why->name, why->cause);
}

// A forked child shares the parent's connections and keys, so it forgets a transfer without touching it.
static bool forget_if_inherited(struct shunt *shunt)
{
    if (shunt->epoch == process_epoch())
        return false;
    shunt->transfer = NULL;
    shunt->loop = NULL;
    shunt->wires = NULL;
    return true;
}

static void give_loop_back(struct shunt *shunt)
{
    if (!shunt->loop)
        return;
    wires_stop(shunt);
    loop_give(shunt->loop);
    shunt->loop = NULL;
}

static void take_figures(struct job *job)
{
    const struct transfer *transfer = job->shunt->transfer;
    job->reason = transfer->reason ? transfer->reason : job->reason;
    job->detail = transfer->detail ? transfer->detail : job->detail;
    job->dialect = transfer->dialect;
    job->rdma_bytes = transfer->rdma_bytes;
}

void job_close_transfer(struct job *job)
{
    struct shunt *shunt = job->shunt;
    if (!shunt || forget_if_inherited(shunt))
        return;
    if (shunt->transfer) {
        take_figures(job);
        job->requests += shunt->transfer->requests;
    }
    transfer_close(shunt->transfer);
    shunt->transfer = NULL;
    give_loop_back(shunt);
    wires_free(shunt);
}

static void write_report(struct job *job, long status, uint64_t bytes)
{
    const char *unused;
    target_classify(&job->target, &unused);
    if (job->rdma_bytes > 0 && job->rdma_bytes == bytes && !job->result)
        job->reason = REASON_NONE;
    else if (!job->reason)
        job->reason = job->result ? REASON_ABORTED : status / 100 == 2 ? REASON_SMALL : REASON_RESPONSE;
    struct text endpoint = {0}, path = {0};
    url_add_origin(&endpoint, &job->target.url);
    text_append(&path, job->target.url.path.start, job->target.url.path.length);
    report_write(&(struct report_line){
        .op = job->target.upload ? "PUT" : "GET",
        .api = api_name(job->target.api),
        .endpoint = endpoint.data,
        .path = path.data,
        .dialect = job->dialect ? dialect_name(job->dialect->id) : NULL,
        .bytes = bytes,
        .rdma_bytes = job->rdma_bytes,
        .reason = job->reason,
        .detail = job->detail,
        .status = status,
        .result = (int)job->result,
        .requests = job->requests,
        .duration = clock_now() - job->began,
    });
    text_free(&endpoint);
    text_free(&path);
}

static void report(struct job *job)
{
    const struct shunt *shunt = job->shunt;
    bool ours = shunt && shunt->answers;
    long status = ours ? shunt->response.status : 0;
    if (!ours || !shunt->has_own_head)
        HANDLE_GET(job->handle, RESPONSE_CODE, &status);
    curl_off_t counted = 0;
    if (!ours && job->target.upload)
        HANDLE_GET(job->handle, SIZE_UPLOAD_T, &counted);
    else if (!ours && status / 100 == 2)
        HANDLE_GET(job->handle, SIZE_DOWNLOAD_T, &counted);
    uint64_t bytes = job->target.upload && job->payload ? job->payload : ours ? shunt->received : (uint64_t)counted;
    write_report(job, status, bytes);
}

static void release(struct job *job)
{
    if (job->shunt)
        job_close_transfer(job);
    if (job->memory.buffer) {
        buffer_use_end(job->memory.use);
        buffer_release(job->memory.buffer);
        job->memory = (struct memory){0};
    }
    bucket_put(job->bucket);
    job->bucket = NULL;
    text_free(&job->head);
}

static void note_range(struct job *job)
{
    int64_t stated = job->shunt && job->shunt->answers ? job->shunt->receive_total : handle_stated_length(job->handle);
    if (stated >= 0)
        bucket_note_range(job->bucket, (uint64_t)stated == job->range_length);
}

void job_finish(struct job *job)
{
    if (job->range_length && job->bucket)
        note_range(job);
    if (job->memory.use && !job->target.upload && !buffer_flush(job->memory.use))
        program_buffer_failed(job);
    release(job);
    relay_restore(job);
    job->phase = JOB_DONE;
    if (job->shunt)
        program_finish(job);
    if (job->is_s3 && report_wanted())
        report(job);
}

CURLcode job_original_ended(struct job *job, CURLcode result)
{
    if (job->shunt && !forget_if_inherited(job->shunt) && job->shunt->transfer) {
        long status = 0;
        HANDLE_GET(job->handle, RESPONSE_CODE, &status);
        transfer_original_ended(job->shunt->transfer, result ? 0 : status);
    }
    if (!job->result)
        job->result = result;
    job_finish(job);
    return job->result;
}

micros job_deadline(const struct job *job)
{
    long timeout = job->handle->options.timeout_ms;
    return timeout > 0 ? job->began + timeout * MILLISECOND : NEVER;
}

void job_run_original(struct job *job)
{
    job->phase = JOB_ORIGINAL;
    if (job->memory.use && !job->dialect)
        buffer_use_for(job->memory.use, !job->target.upload, 0);
    relay_install(job);
    if (job->shunt && job->shunt->answers && job_deadline(job) != NEVER) {
        HANDLE_SET(job->handle, TIMEOUT_MS, (long)MAX(1, milliseconds_until(job_deadline(job), INT_MAX)));
        job->changed |= CHANGED_TIMEOUT;
    }
    if (job->shunt)
        job->shunt->answers = false;
}

static void fall_back(struct job *job)
{
    struct shunt *shunt = job->shunt;
    bool must_replay = shunt->transfer->must_replay, held = job->phase == JOB_HELD;
    job->may_take_over = job->insists = shunt->transfer->undecided;
    take_figures(job);
    give_loop_back(shunt);
    if (!job->target.upload)
        job_close_transfer(job);
    if (held || (job->target.upload && !must_replay))
        job_fail_as_required(job);
    if (held)
        job->phase = JOB_ORIGINAL;
    else if (job->result)
        job_finish(job);
    else
        job_run_original(job);
}

static void explain_failure(struct job *job, const struct transfer *transfer)
{
    uint64_t missing = (uint64_t)job->shunt->receive_total - job->shunt->received;
    bool old_wording = job->handle->curl->version < 0x080700;
    if (transfer->failure == FAILURE_LEG)
        job_fail(job, (CURLcode)transfer->leg_error, "%s", transfer->message);
    else if (transfer->failure == FAILURE_CUT)
        job_fail(job, CURLE_PARTIAL_FILE,
                 old_wording ? "transfer closed with %" PRIu64 " bytes remaining to read"
                             : "end of response with %" PRIu64 " bytes missing",
                 missing);
    else if (transfer->failure == FAILURE_BODY)
        job_fail(job, CURLE_READ_ERROR, "the read callback gave another body than the request declared");
    else if (transfer->failure == FAILURE_BUFFER)
        program_buffer_failed(job);
    else if (transfer->failure == FAILURE_REQUIRED)
        job_fail_as_required(job);
    else if (transfer->failure)
        job_fail(job, CURLE_OUT_OF_MEMORY, "s3shunt: out of memory");
}

static void end_transfer(struct job *job)
{
    take_figures(job);
    explain_failure(job, job->shunt->transfer);
    if (job->is_whole && job->shunt->has_own_head && job->shunt->receive_total >= 0)
        bucket_note_size(job->bucket, (uint64_t)job->shunt->receive_total);
    job_close_transfer(job);
    // What is left of the program's own response can still bring the payload, or the failure.
    if (job->phase == JOB_HELD)
        job->phase = JOB_ORIGINAL;
}

static void watch_the_clock(struct job *job, micros now)
{
    struct shunt *shunt = job->shunt;
    if (now >= job_deadline(job))
        program_time_out(job, now);
    if (job->result && shunt->transfer)
        transfer_cancel(shunt->transfer);
}

// Returns whether there is more to do at once.
static bool step_transfer(struct job *job, micros now)
{
    struct shunt *shunt = job->shunt;
    enum step step = transfer_step(shunt->transfer);
    if (forget_if_inherited(shunt))
        return true;
    shunt->wake = shunt->transfer->wake;
    if (step == STEP_DONE) {
        end_transfer(job);
    } else if (step == STEP_ORIGINAL) {
        fall_back(job);
    } else if (step == STEP_COMMITTED) {
        relay_silence(job);
        job->phase = JOB_OURS;
        program_take_over(job);
    } else {
        loop_serve_timer(shunt->loop);
        return wires_collect(shunt, now) || step == STEP_AGAIN;
    }
    return true;
}

static bool step_once(struct job *job, micros now)
{
    struct shunt *shunt = job->shunt;
    if (forget_if_inherited(shunt))
        job_fail(job, CURLE_RECV_ERROR, "s3shunt: the transfer belongs to the parent process");
    watch_the_clock(job, now);
    if (shunt->transfer) {
        bool more = step_transfer(job, now);
        if (job->phase == JOB_OURS && !job->result && program_progress(job) == FLOW_STOP)
            return true;
        return more;
    }
    shunt->wake = NEVER;
    if (job->phase == JOB_HELD)
        job->phase = JOB_ORIGINAL;
    else if (job->result || program_give_rest(job) != FLOW_PAUSE || program_progress(job) == FLOW_STOP)
        job_finish(job);
    return false;
}

void job_turn(struct job *job)
{
    struct shunt *shunt = job->shunt;
    enum job_phase phase = job->phase;
    micros now = clock_now(), yield_at = now + LONGEST_TURN;
    if (shunt->loop && !forget_if_inherited(shunt)) {
        loop_serve_timer(shunt->loop);
        wires_collect(shunt, now);
    }
    bool more;
    int paused;
    do {
        paused = job->paused;
        more = step_once(job, now) || (paused & ~job->paused);
        now = clock_now();
    } while (more && job->phase == phase && now < yield_at);
    bool polls_progress = job->paused && job->handle->options.shows_progress && !job->handle->multi;
    micros tick = MIN(now + (polls_progress ? PAUSED_TICK : TICK), wires_deadline(shunt));
    shunt->wake = more ? 0 : MIN(MIN(shunt->wake, tick), job->result ? NEVER : job_deadline(job));
}

micros job_wake(const struct job *job)
{
    const struct shunt *shunt = job->shunt;
    return shunt->loop ? MIN(shunt->wake, shunt->loop->timer) : shunt->wake;
}

void job_run(struct job *job)
{
    struct shunt *shunt = job->shunt;
    enum job_phase phase = job->phase;
    for (job_turn(job); job->phase == phase; job_turn(job)) {
        if (!forget_if_inherited(shunt) && shunt->loop)
            loop_poll(shunt->loop, shunt->wake);
        else
            poll(NULL, 0, milliseconds_until(shunt->wake, INT_MAX));
    }
}

void job_abandon(struct job *job)
{
    if (job->phase == JOB_DONE)
        return;
    struct shunt *shunt = job->shunt;
    if (job->phase != JOB_ORIGINAL) {
        job_fail(job, CURLE_ABORTED_BY_CALLBACK, "%s", "");
        if (!forget_if_inherited(shunt) && shunt->loop)
            loop_fall_silent(shunt->loop);
        job_run(job);
    }
    if (job->phase != JOB_DONE)
        job_original_ended(job, CURLE_OK);
}

void job_free(struct job *job)
{
    if (!job)
        return;
    release(job);
    struct shunt *shunt = job->shunt;
    if (shunt) {
        if (shunt->witness)
            job->handle->curl->easy_cleanup(shunt->witness);
        if (shunt->blank)
            job->handle->curl->easy_cleanup(shunt->blank);
        response_free(&shunt->response);
        text_free(&shunt->effective_url);
        free(shunt);
    }
    job->handle->job = NULL;
    free(job);
}
