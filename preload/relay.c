#include "preload/relay.h"

#include "preload/multi.h"
#include "preload/program.h"

#include <sys/param.h>

static size_t on_header(char *line, size_t size, size_t count, void *data)
{
    struct job *job = data;
    size_t length = size * count;
    if (job->phase != JOB_ORIGINAL)
        return length;
    size_t taken = options_write_header(&job->handle->options, line, length);
    if (taken != length || job->payload_began)
        return taken;
    if (length > 5 && memcmp(line, "HTTP/", 5) == 0)
        text_clear(&job->head);
    if (job->may_take_over)
        text_append(&job->head, line, length);
    long status = 0;
    if (length <= 2)
        HANDLE_GET(job->handle, RESPONSE_CODE, &status);
    job->payload_follows = status / 100 == 2;
    return taken;
}

static void meet_payload(struct job *job)
{
    curl_off_t stated = handle_stated_length(job->handle);
    uint64_t length = (uint64_t)MAX(stated, 0);
    bool large = length >= settings_get()->min_size && length > 0;
    job->payload_began = true;
    if (job->memory.buffer && length > job->memory.size && !job->handle->options.decodes) {
        program_buffer_overflows(job);
        return;
    }
    if (!large)
        job->reason = stated < 0 ? REASON_UNKNOWN_LENGTH : REASON_SMALL;
    else if (job->may_take_over && job->is_s3)
        job_hold(job, length);
    if (job->is_whole && job->bucket)
        bucket_note_size(job->bucket, length);
    if (large && job->is_s3 && job->phase != JOB_HELD)
        job_fail_as_required(job);
}

static size_t fill_buffer(struct job *job, const char *bytes, size_t length)
{
    if (!program_fill_buffer(job, bytes, length))
        return 0;
    // A program on the multi interface may use the buffer as soon as the running count falls.
    if (job->memory.on_device && (curl_off_t)job->memory.position >= handle_stated_length(job->handle) &&
        !buffer_flush(job->memory.use))
        program_buffer_failed(job);
    return job->result ? 0 : length;
}

__attribute__((noinline)) static size_t on_unusual_body(struct job *job, const char *bytes, size_t length)
{
    const struct options *options = &job->handle->options;
    if (job->phase == JOB_ORIGINAL && job->payload_follows && !job->payload_began) {
        meet_payload(job);
        if (job->phase == JOB_HELD && job->handle->multi) {
            // An abort from the progress callback would end the request where we could not see it.
            relay_silence(job);
            multi_run(job->handle->multi, job->shunt);
        } else if (job->phase == JOB_HELD) {
            job_run(job);
        }
    }
    if (job->phase == JOB_HELD)
        return CURL_WRITEFUNC_PAUSE;
    if (job->phase != JOB_ORIGINAL || job->result)
        return 0;
    if (job->paused & CURLPAUSE_RECV && job->began_with_us)
        return CURL_WRITEFUNC_PAUSE;
    if (job->memory.buffer && job->payload_began)
        return fill_buffer(job, bytes, length);
    if (job->memory.buffer && !options->write && !options->has_write_data)
        return length;
    job->writes_straight = job->payload_began;
    return options_write(options, bytes, length);
}

size_t relay_body(char *bytes, size_t size, size_t count, void *data)
{
    struct job *job = data;
    if (job->writes_straight)
        return options_write(&job->handle->options, bytes, size * count);
    return on_unusual_body(job, bytes, size * count);
}

static size_t read_buffer(struct job *job, char *into, size_t room)
{
    size_t count = MIN(room, (uint64_t)job->length - job->replayed);
    if (count > 0 && !buffer_read(job->memory.use, job->replayed, into, count)) {
        program_buffer_failed(job);
        return CURL_READFUNC_ABORT;
    }
    job->replayed += count;
    return count;
}

static size_t on_read(char *into, size_t size, size_t count, void *data)
{
    struct job *job = data;
    size_t room = size * count;
    if (job->memory.buffer)
        return read_buffer(job, into, room);
    if (job->shunt->epoch != process_epoch())
        return CURL_READFUNC_ABORT;
    size_t given = job->read_past_copy ? 0 : transfer_replay(job->shunt->transfer, job->replayed, into, room);
    job->replayed += given;
    if (given > 0 || job->read_ended)
        return given;
    if (job->paused & CURLPAUSE_SEND && job->began_with_us)
        return CURL_READFUNC_PAUSE;
    job->read_past_copy = true;
    return options_read(&job->handle->options, into, room);
}

static int on_seek(void *data, curl_off_t offset, int origin)
{
    struct job *job = data;
    const struct options *options = &job->handle->options;
    if (!job->read_past_copy) {
        if (origin != SEEK_SET || offset < 0 || (job->memory.buffer && offset > job->length))
            return CURL_SEEKFUNC_FAIL;
        job->replayed = (uint64_t)offset;
        return CURL_SEEKFUNC_OK;
    }
    if (options->seek)
        return options->seek(options->seek_data, offset, origin);
    FILE *file = options->has_read_data ? options->read_data : stdin;
    return !options->read && fseeko(file, offset, origin) == 0 ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

// The replay starts from nothing, and the program has already been told of more.
static int on_progress(void *data, curl_off_t download_total, curl_off_t downloaded, curl_off_t upload_total,
                       curl_off_t uploaded)
{
    const struct job *job = data;
    return options_progress(&job->handle->options, download_total, downloaded, MAX(upload_total, job->length),
                            MAX(uploaded, (curl_off_t)job->shunt->sent));
}

static void install_sending(struct job *job)
{
    const struct handle *handle = job->handle;
    job->changed |= CHANGED_SENDING;
    HANDLE_SET(handle, READFUNCTION, on_read);
    HANDLE_SET(handle, READDATA, job);
    HANDLE_SET(handle, SEEKFUNCTION, on_seek);
    HANDLE_SET(handle, SEEKDATA, job);
    if (!job->memory.buffer)
        return;
    job->changed |= CHANGED_BODY;
    if (handle->options.method == METHOD_PUT)
        HANDLE_SET(handle, INFILESIZE_LARGE, (curl_off_t)job->length);
    else
        HANDLE_SET(handle, POSTFIELDSIZE_LARGE, (curl_off_t)job->length);
}

static void install_upload(struct job *job)
{
    const struct options *options = &job->handle->options;
    struct shunt *shunt = job->shunt;
    bool libcurl_can_read = job->memory.is_fields && !job->memory.on_device;
    if (job->memory.buffer ? !libcurl_can_read : shunt && (shunt->sent > 0 || job->read_ended || job->paused))
        install_sending(job);
    if (!shunt || !shunt->answers || !options->shows_progress || !(options->transfer_info || options->progress))
        return;
    shunt->sent = program_sent(job);
    job->changed |= CHANGED_PROGRESS;
    HANDLE_SET(job->handle, XFERINFOFUNCTION, on_progress);
    HANDLE_SET(job->handle, XFERINFODATA, job);
}

void relay_install(struct job *job)
{
    job->began_with_us = job->shunt && job->shunt->answers;
    if (job->target.upload) {
        install_upload(job);
        return;
    }
    if (job->handle->glance)
        return;
    bool must_refuse = rdma_is_required();
    if (!job->may_take_over && !job->memory.buffer && !must_refuse && !(job->is_whole && job->bucket) && !job->paused)
        return;
    // Other protocols have no head to wait for.
    job->payload_began = !job->is_s3 && strstr(job->url, "://") && strncasecmp(job->url, "http", 4) != 0;
    job->changed |= CHANGED_RECEIVING;
    HANDLE_SET(job->handle, WRITEFUNCTION, relay_body);
    HANDLE_SET(job->handle, WRITEDATA, job);
    HANDLE_SET(job->handle, HEADERFUNCTION, on_header);
    HANDLE_SET(job->handle, HEADERDATA, job);
}

void relay_catch_up(struct job *job)
{
    const struct handle *handle = job->handle;
    long status = 0;
    HANDLE_GET(handle, RESPONSE_CODE, &status);
    job->payload_follows = status / 100 == 2;
    text_format(&job->head, "HTTP/1.1 %ld \r\n", status);
    for (struct curl_header *header = NULL;
         (header = handle->curl->easy_nextheader(handle_easy(handle), CURLH_HEADER, -1, header));) {
        text_add(&job->head, header->name);
        text_add(&job->head, ": ");
        text_add(&job->head, header->value);
        text_add(&job->head, "\r\n");
    }
    text_add(&job->head, "\r\n");
}

void relay_silence(struct job *job)
{
    job->changed |= CHANGED_VOICE;
    HANDLE_SET(job->handle, NOPROGRESS, 1L);
    HANDLE_SET(job->handle, VERBOSE, 0L);
    HANDLE_SET(job->handle, ERRORBUFFER, NULL);
}

bool relay_owns(const struct job *job, CURLoption option)
{
    switch (option) {
    case CURLOPT_WRITEFUNCTION:
    case CURLOPT_WRITEDATA:
    case CURLOPT_HEADERFUNCTION:
    case CURLOPT_HEADERDATA:
        return job->changed & CHANGED_RECEIVING;
    case CURLOPT_READFUNCTION:
    case CURLOPT_READDATA:
    case CURLOPT_SEEKFUNCTION:
    case CURLOPT_SEEKDATA:
        return job->changed & CHANGED_SENDING;
    case CURLOPT_XFERINFOFUNCTION:
    case CURLOPT_PROGRESSFUNCTION:
    case CURLOPT_XFERINFODATA:
        return job->changed & CHANGED_PROGRESS;
    default:
        return false;
    }
}

static void restore(const struct job *job, CURL *easy, unsigned changed)
{
#define RESTORE(option, value) job->handle->curl->easy_setopt(easy, CURLOPT_##option, value)
    const struct options *options = &job->handle->options;
    if (changed & CHANGED_RECEIVING) {
        options_restore_write(options, job->handle->curl, easy);
        options_restore_header(options, job->handle->curl, easy);
    }
    if (changed & CHANGED_SENDING) {
        RESTORE(READFUNCTION, options->read);
        RESTORE(READDATA, options->has_read_data ? options->read_data : stdin);
        RESTORE(SEEKFUNCTION, options->seek);
        RESTORE(SEEKDATA, options->seek_data);
    }
    if (changed & CHANGED_BODY) {
        RESTORE(INFILESIZE_LARGE, options->upload_size);
        RESTORE(POSTFIELDSIZE_LARGE, options->fields_size);
    }
    if (changed & CHANGED_PROGRESS) {
        // Setting either function to NULL turns libcurl's own meter back on, so the one in use goes last.
        RESTORE(XFERINFOFUNCTION, options->transfer_info);
        if (!options->transfer_info)
            RESTORE(PROGRESSFUNCTION, options->progress);
        RESTORE(XFERINFODATA, options->progress_data);
    }
    if (changed & CHANGED_VOICE) {
        RESTORE(NOPROGRESS, (long)!options->shows_progress);
        RESTORE(VERBOSE, (long)options->verbose);
        RESTORE(ERRORBUFFER, options->error_buffer);
    }
    if (changed & CHANGED_TIMEOUT)
        RESTORE(TIMEOUT_MS, options->timeout_ms);
}

void relay_restore_on(const struct job *job, CURL *easy)
{
    restore(job, easy, job->changed);
}

void relay_restore_voice(struct job *job)
{
    restore(job, handle_easy(job->handle), CHANGED_VOICE);
}

void relay_restore(struct job *job)
{
    relay_restore_on(job, handle_easy(job->handle));
    job->changed = 0;
}
