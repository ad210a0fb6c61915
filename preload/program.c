#include "preload/program.h"

#include "preload/intake.h"
#include "preload/trace.h"
#include "preload/wire.h"

#include <inttypes.h>
#include <sys/param.h>

size_t options_write(const struct options *options, const char *bytes, size_t length)
{
    void *data = options->has_write_data ? options->write_data : stdout;
    return options->write ? options->write((char *)bytes, 1, length, data) : fwrite(bytes, 1, length, data);
}

size_t options_write_header(const struct options *options, const char *line, size_t length)
{
    if (!options->header && !options->header_data)
        return length;
    curl_write_callback callback = options->header ? options->header : options->write;
    return callback ? callback((char *)line, 1, length, options->header_data)
                    : fwrite(line, 1, length, options->header_data);
}

size_t options_read(const struct options *options, char *into, size_t room)
{
    void *data = options->has_read_data ? options->read_data : stdin;
    return options->read ? options->read(into, 1, room, data) : fread(into, 1, room, data);
}

int options_progress(const struct options *options, curl_off_t download_total, curl_off_t downloaded,
                     curl_off_t upload_total, curl_off_t uploaded)
{
    if (options->transfer_info)
        return options->transfer_info(options->progress_data, download_total, downloaded, upload_total, uploaded);
    if (options->progress)
        return options->progress(options->progress_data, (double)download_total, (double)downloaded,
                                 (double)upload_total, (double)uploaded);
    return CURL_PROGRESSFUNC_CONTINUE;
}

void program_start(struct job *job)
{
    if (job->handle->options.error_buffer)
        job->handle->options.error_buffer[0] = '\0';
    if (job->shunt)
        job->shunt->answers = job->shunt->has_own_head = true;
}

void program_take_over(struct job *job)
{
    struct shunt *shunt = job->shunt;
    curl_off_t counted = 0;
    HANDLE_GET(job->handle, SIZE_DOWNLOAD_T, &counted);
    shunt->receive_total = handle_stated_length(job->handle);
    shunt->progress_floor = (uint64_t)counted;
    shunt->answers = shunt->head_is_given = true;
    shunt->has_own_head = false;
}

void program_finish(struct job *job)
{
    struct shunt *shunt = job->shunt;
    char *error_buffer = job->handle->options.error_buffer;
    shunt->duration = clock_now() - job->began;
    if (shunt->meter_drawn)
        trace_meter(job, true);
    if (!*shunt->message)
        return;
    if (error_buffer)
        memcpy(error_buffer, shunt->message, strlen(shunt->message) + 1);
    trace_failure(job);
}

void program_buffer_failed(struct job *job)
{
    const char *error = buffer_use_error(job->memory.use);
    job_fail(job, job->target.upload ? CURLE_READ_ERROR : CURLE_WRITE_ERROR, "s3shunt: %s",
             error ? error : "the buffer cannot be used");
}

void program_buffer_overflows(struct job *job)
{
    job_fail(job, CURLE_FILESIZE_EXCEEDED, "s3shunt: the download is larger than its buffer of %" PRIu64 " bytes",
             job->memory.size);
}

void program_time_out(struct job *job, micros now)
{
    const struct shunt *shunt = job->shunt;
    char total[40] = "";
    if (shunt->receive_total >= 0)
        (void)snprintf(total, sizeof total, " out of %" PRId64, shunt->receive_total);
    job_fail(job, CURLE_OPERATION_TIMEDOUT,
             "Operation timed out after %" PRId64 " milliseconds with %" PRIu64 "%s bytes received",
             (now - job->began) / MILLISECOND, shunt->received, total);
}

bool program_fill_buffer(struct job *job, const char *bytes, size_t length)
{
    struct memory *memory = &job->memory;
    if (length > memory->size - memory->position)
        program_buffer_overflows(job);
    else if (bytes && length > 0 && !buffer_write(memory->use, memory->position, bytes, length))
        program_buffer_failed(job);
    else
        memory->position += length;
    return !job->result;
}

enum flow program_read(struct driver *driver, char *into, size_t room, size_t *count)
{
    struct shunt *shunt = (struct shunt *)driver;
    struct job *job = shunt->job;
    if (job->length >= 0)
        room = MIN(room, (uint64_t)job->length - shunt->sent);
    if (room == 0 || job->read_ended)
        return FLOW_GO;
    if (job->paused & CURLPAUSE_SEND)
        return FLOW_PAUSE;
    size_t given = options_read(&job->handle->options, into, room);
    if (given == CURL_READFUNC_PAUSE) {
        job->paused |= CURLPAUSE_SEND;
        return FLOW_PAUSE;
    }
    if (given == CURL_READFUNC_ABORT)
        job_fail(job, CURLE_ABORTED_BY_CALLBACK, "operation aborted by callback");
    else if (given > room)
        job_fail(job, CURLE_READ_ERROR, "read function returned funny value");
    if (job->result)
        return FLOW_STOP;
    job->read_ended = given == 0;
    shunt->sent += given;
    *count = given;
    return FLOW_GO;
}

// A leg's cookies are the program's.
static void keep_cookies(struct job *job)
{
    const struct libcurl *curl = job->handle->curl;
    struct curl_slist *cookies = NULL;
    curl->easy_getinfo(job->shunt->witness, CURLINFO_COOKIELIST, &cookies);
    for (const struct curl_slist *cookie = cookies; cookie; cookie = cookie->next)
        HANDLE_SET(job->handle, COOKIELIST, cookie->data);
    curl->slist_free_all(cookies);
}

void program_answer(struct driver *driver, struct leg *leg)
{
    struct shunt *shunt = (struct shunt *)driver;
    struct job *job = shunt->job;
    shunt->witness = wire_take_handle(leg);
    shunt->response = leg->response;
    leg->response = (struct response){0};
    shunt->continues =
        job->target.upload && strncmp(shunt->response.status_line, "HTTP/1.1", 8) == 0 && intake_expects_continue(job);
    if (job->memory.buffer && job->target.upload)
        shunt->sent = job->payload;
    if (shunt->witness && headers_get(&shunt->response.headers, "set-cookie"))
        keep_cookies(job);
    trace_request(job);
}

// `taken` is what a write or header callback returned.
static enum flow judge_write(struct job *job, size_t taken, size_t length, bool is_header)
{
    if (taken == length)
        return FLOW_GO;
    if (taken == CURL_WRITEFUNC_PAUSE) {
        job->paused |= CURLPAUSE_RECV;
        return FLOW_PAUSE;
    }
    if (job->handle->curl->version < 0x080700)
        job_fail(job, CURLE_WRITE_ERROR, is_header ? "Failed writing header" : "Failure writing output to destination");
    else if (taken == CURL_WRITEFUNC_ERROR)
        job_fail(job, CURLE_WRITE_ERROR, "client returned ERROR on write of %zu bytes", length);
    else
        job_fail(job, CURLE_WRITE_ERROR, "Failure writing output to destination, passed %zu returned %zu", length,
                 taken);
    return FLOW_STOP;
}

// False past the blank line.
static bool format_head_line(const struct shunt *shunt, struct text *line)
{
    const struct headers *headers = &shunt->response.headers;
    size_t index = shunt->head_lines_given, interim = shunt->continues ? 2 : 0;
    text_clear(line);
    if (index > interim + headers->count + 1)
        return false;
    if (index == interim || index == 0) {
        text_add(line, index == interim ? shunt->response.status_line : "HTTP/1.1 100 Continue");
    } else if (index > interim && index <= interim + headers->count) {
        text_add(line, headers->items[index - interim - 1].name);
        text_add(line, ": ");
        text_add(line, headers->items[index - interim - 1].value);
    }
    text_add(line, "\r\n");
    return true;
}

static enum flow give_head_line(struct job *job, const struct text *line)
{
    const struct options *options = &job->handle->options;
    struct shunt *shunt = job->shunt;
    if (line->failed) {
        job_fail(job, CURLE_OUT_OF_MEMORY, "s3shunt: out of memory");
        return FLOW_STOP;
    }
    // libcurl knows the length by the time that it gives the blank line.
    uint64_t length;
    bool is_last = shunt->head_lines_given == (shunt->continues ? 2 : 0) + shunt->response.headers.count + 1;
    if (is_last && number_parse(headers_get(&shunt->response.headers, "content-length"), &length))
        shunt->receive_total = (int64_t)length;
    enum flow flow = FLOW_GO;
    if (options->head_in_body && !shunt->line_is_half_given)
        flow = judge_write(job, options_write(options, line->data, line->length), line->length, false);
    if (flow != FLOW_GO)
        return flow;
    shunt->line_is_half_given = true;
    flow = judge_write(job, options_write_header(options, line->data, line->length), line->length, true);
    if (flow != FLOW_GO)
        return flow;
    trace_data(job, CURLINFO_HEADER_IN, line->data, line->length);
    shunt->line_is_half_given = false;
    shunt->head_lines_given++;
    shunt->head_size += line->length;
    return FLOW_GO;
}

static enum flow give_head(struct job *job)
{
    struct shunt *shunt = job->shunt;
    struct text line = {0};
    enum flow flow = FLOW_GO;
    while (flow == FLOW_GO && format_head_line(shunt, &line))
        flow = job->paused & CURLPAUSE_RECV ? FLOW_PAUSE : give_head_line(job, &line);
    text_free(&line);
    if (flow != FLOW_GO)
        return flow;
    shunt->head_is_given = true;
    if (shunt->response.status < 400 || !job->handle->options.fails_on_error)
        return FLOW_GO;
    job_fail(job, CURLE_HTTP_RETURNED_ERROR, "The requested URL returned error: %u", shunt->response.status);
    return FLOW_STOP;
}

static enum flow give_body(struct job *job, const char *bytes, size_t length, size_t *taken)
{
    const struct options *options = &job->handle->options;
    size_t chunk = settings_get()->chunk;
    while (*taken < length && !(job->paused & CURLPAUSE_RECV)) {
        size_t count = MIN(chunk, length - *taken);
        // libcurl counts bytes before it hands them over.
        job->shunt->received += count;
        enum flow flow = judge_write(job, options_write(options, bytes + *taken, count), count, false);
        if (flow == FLOW_PAUSE)
            job->shunt->received -= count;
        if (flow != FLOW_GO)
            return flow;
        if (options->verbose)
            trace_data(job, CURLINFO_DATA_IN, bytes + *taken, count);
        *taken += count;
    }
    return *taken < length || (length == 0 && job->paused & CURLPAUSE_RECV) ? FLOW_PAUSE : FLOW_GO;
}

enum flow program_write(struct driver *driver, const char *bytes, size_t length, size_t *taken)
{
    struct shunt *shunt = (struct shunt *)driver;
    struct job *job = shunt->job;
    *taken = 0;
    enum flow flow = job->result ? FLOW_STOP : shunt->head_is_given ? FLOW_GO : give_head(job);
    if (flow != FLOW_GO)
        return flow;
    if (!job->memory.buffer || job->target.upload)
        return give_body(job, bytes, length, taken);
    if (job->paused & CURLPAUSE_RECV)
        return FLOW_PAUSE;
    if (!program_fill_buffer(job, bytes, length))
        return FLOW_STOP;
    shunt->received += length;
    *taken = length;
    return FLOW_GO;
}

enum flow program_give_rest(struct job *job)
{
    struct shunt *shunt = job->shunt;
    const struct text *body = &shunt->response.body;
    size_t taken = 0;
    enum flow flow = shunt->head_is_given ? FLOW_GO : give_head(job);
    if (flow == FLOW_GO && shunt->body_given < body->length)
        flow = give_body(job, body->data + shunt->body_given, body->length - shunt->body_given, &taken);
    shunt->body_given += taken;
    if (flow == FLOW_GO && job->paused & CURLPAUSE_RECV)
        return FLOW_PAUSE;
    return flow == FLOW_GO ? program_progress(job) : flow;
}

uint64_t program_sent(const struct job *job)
{
    const struct shunt *shunt = job->shunt;
    return shunt->transfer ? MAX(shunt->sent, shunt->transfer->loaded) : shunt->sent;
}

enum flow program_progress(struct job *job)
{
    const struct shunt *shunt = job->shunt;
    if (!job->handle->options.shows_progress)
        return FLOW_GO;
    int answer = options_progress(&job->handle->options, MAX(shunt->receive_total, 0),
                                  (curl_off_t)MAX(shunt->received, shunt->progress_floor),
                                  job->target.upload ? MAX(job->length, 0) : 0, (curl_off_t)program_sent(job));
    if (answer == CURL_PROGRESSFUNC_CONTINUE)
        trace_meter(job, false);
    else if (answer)
        job_fail(job, CURLE_ABORTED_BY_CALLBACK, "Callback aborted");
    return job->result ? FLOW_STOP : FLOW_GO;
}
