// The program's callbacks: they check libcurl's contract, and pause, abort or meddle as the spec says.
#include "tests/programs/job.h"
#include "tests/programs/must.h"
#include "tests/programs/process.h"
#include "tests/programs/store.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static struct job *enter(void *pointer, enum door_kind kind)
{
    const struct door *door = pointer;
    struct job *job = door->job;
    EXPECT(job, door->kind == kind, "a callback got another callback's pointer");
    EXPECT(job, pthread_equal(job->seen.thread, pthread_self()), "a callback ran on another thread");
    return job;
}

static struct job *enter_with_data(void *door, enum door_kind kind)
{
    struct job *job = enter(door, kind);
    EXPECT(job, !job->seen.aborted, "data moved after an abort");
    EXPECT(job, !job->seen.finished, "data moved after the transfer had ended");
    return job;
}

bool job_awaits_driver(const struct job *job)
{
    const char *action = job->spec.midway;
    return job->seen.reached &&
           (is(action, "remove") || is(action, "cleanup") || is(action, "cleanup-multi") || is(action, "duplicate"));
}

void job_resume(struct job *job)
{
    if (!job->seen.paused || job_awaits_driver(job))
        return;
    job->seen.paused = false;
    CURLcode result = curl_easy_pause(job->easy, CURLPAUSE_CONT);
    EXPECT(job, result == CURLE_OK || job->seen.aborted, "curl_easy_pause could not resume");
}

enum verdict { GO_ON, PAUSE, ABORT, END };

static enum verdict act_midway(struct job *job)
{
    const char *action = job->spec.midway;
    job->seen.reached = true;
    if (job_awaits_driver(job))
        return PAUSE;
    if (is(action, "abort") || is(action, "end")) {
        job->seen.aborted = is(action, "abort");
        return job->seen.aborted ? ABORT : END;
    }
    if (is(action, "swap") && !spec_uploads(&job->spec)) {
        job->seen.swapped = true;
        curl_easy_setopt(job->easy, CURLOPT_WRITEDATA, &job->doors[DOOR_SWAPPED]);
        curl_easy_setopt(job->easy, CURLOPT_HEADERFUNCTION, NULL);
        curl_easy_setopt(job->easy, CURLOPT_HEADERDATA, NULL);
    } else if (is(action, "fork")) {
        EXPECT(job, process_transfer_in_child(&job->spec), "the child's transfer failed");
    } else if (is(action, "shell")) {
        process_shell(job->spec.shell);
    } else if (is(action, "overwrite")) {
        store_put(&job->spec, job->spec.size, job->spec.seed + 1);
    }
    return GO_ON;
}

// Decides about the body's bytes up to `end`. Where chunks are cut has no bearing on what is decided.
static enum verdict judge(struct job *job, long end, int direction)
{
    struct seen *seen = &job->seen;
    EXPECT(job, !seen->paused || is(job->spec.pause_by, "call"), "data moved during a pause");
    if (job->spec.delay_us)
        usleep((useconds_t)job->spec.delay_us);
    enum verdict verdict = GO_ON;
    if (!seen->reached && end > job->spec.at && !is(job->spec.midway, "abort-header"))
        verdict = act_midway(job);
    if (verdict == GO_ON && job->spec.pause_every && end > seen->next_pause) {
        seen->next_pause = end + job->spec.pause_every;
        seen->pauses++;
        if (is(job->spec.pause_by, "driver")) {
            seen->pause_wanted = direction;
            return GO_ON;
        }
        seen->paused = true;
        if (is(job->spec.pause_by, "return"))
            return PAUSE;
        EXPECT(job, curl_easy_pause(job->easy, direction) == CURLE_OK, "curl_easy_pause could not pause");
    }
    seen->paused |= verdict == PAUSE;
    return verdict;
}

size_t on_header(char *data, size_t size, size_t count, void *door)
{
    struct job *job = enter_with_data(door, DOOR_HEADER);
    EXPECT(job, size == 1 && data[count] == 0, "a header line does not end in NUL");
    if (is(job->spec.midway, "abort-header") && job->seen.header_lines == job->spec.at) {
        job->seen.aborted = true;
        return 0;
    }
    if (job->seen.header_lines == job->spec.pause_header && !job->seen.paused_at_header) {
        job->seen.paused = job->seen.paused_at_header = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    record_header(job, data, count);
    return count;
}

static bool is_header_in_body(const struct job *job, const char *data, size_t length)
{
    bool starts = job->seen.received == 0 && length > strlen("HTTP/") && memcmp(data, "HTTP/", strlen("HTTP/")) == 0;
    return is(job->spec.headers_to, "body") && (starts || job->seen.in_headers);
}

size_t on_write(char *data, size_t size, size_t count, void *door)
{
    struct job *job = ((struct door *)door)->job;
    if (is(job->spec.headers_to, "write") && door == &job->doors[DOOR_HEADER])
        return on_header(data, size, count, door);
    enter_with_data(door, job->seen.swapped ? DOOR_SWAPPED : DOOR_WRITE);
    EXPECT(job, size == 1 && count <= CURL_MAX_WRITE_SIZE, "a chunk is larger than CURL_MAX_WRITE_SIZE");
    if (is_header_in_body(job, data, count)) {
        record_header(job, data, count);
        return count;
    }
    bool is_payload = !spec_uploads(&job->spec) && job_status(job) / 100 == 2;
    if (is_payload && !job->seen.asked_for_body)
        record_answers(job, "first write");
    job->seen.asked_for_body |= is_payload;
    enum verdict verdict = is_payload ? judge(job, job->seen.received + (long)count, CURLPAUSE_RECV) : GO_ON;
    if (verdict != GO_ON)
        return verdict == PAUSE ? CURL_WRITEFUNC_PAUSE : 0;
    record_body(job, data, count);
    return count;
}

size_t on_read(char *data, size_t size, size_t count, void *door)
{
    struct job *job = enter_with_data(door, DOOR_READ);
    struct seen *seen = &job->seen;
    EXPECT(job, !spec_posts_fields(&job->spec), "the read callback was called beside POSTFIELDS");
    EXPECT(job, size == 1 && count > 0, "the read callback got no room");
    if (!seen->asked_for_body)
        record_request(job);
    seen->asked_for_body = true;
    long length = MIN((long)count, (long)job->request.body_length - seen->sent);
    if (job->spec.read_step)
        length = MIN(length, job->spec.read_step);
    if (seen->sent < job->spec.at)
        length = MIN(length, job->spec.at - seen->sent);
    if (length == 0 || (seen->reached && is(job->spec.midway, "end")))
        return 0;
    enum verdict verdict = judge(job, seen->sent + length, CURLPAUSE_SEND);
    if (verdict == PAUSE)
        return CURL_READFUNC_PAUSE;
    if (verdict != GO_ON)
        return verdict == ABORT ? CURL_READFUNC_ABORT : 0;
    memcpy(data, job->request.body + seen->sent, (size_t)length);
    seen->sent += length;
    return (size_t)length;
}

int on_seek(void *door, curl_off_t offset, int origin)
{
    struct job *job = enter_with_data(door, DOOR_SEEK);
    job->seen.rewinds++;
    if (is(job->spec.seek, "fails") || origin != SEEK_SET)
        return CURL_SEEKFUNC_FAIL;
    if (job->source)
        MUST(fseek(job->source, offset, SEEK_SET) == 0);
    job->seen.sent = offset;
    return CURL_SEEKFUNC_OK;
}

static void check_progress(struct job *job, const struct progress *now)
{
    const struct progress *last = &job->seen.progress;
    EXPECT(job, !now->down_total || now->down <= now->down_total, "progress passed the download's total");
    EXPECT(job, !now->up_total || now->up <= now->up_total, "progress passed the upload's total");
    if (job->spec.follow)
        return;
    EXPECT(job, now->down >= last->down && now->up >= last->up, "progress went backwards");
    EXPECT(job, !last->down_total || now->down_total == last->down_total, "the download's total changed");
    EXPECT(job, !last->up_total || now->up_total == last->up_total, "the upload's total changed");
}

int on_xferinfo(void *door, curl_off_t down_total, curl_off_t down, curl_off_t up_total, curl_off_t up)
{
    struct job *job = enter(door, DOOR_PROGRESS);
    struct progress now = {down_total, down, up_total, up};
    check_progress(job, &now);
    job->seen.progress = now;
    job->seen.progress_calls++;
    if (is(job->spec.driver, "easy"))
        job_resume(job);
    if (!is(job->spec.midway, "abort-progress") || down + up <= job->spec.at)
        return 0;
    job->seen.aborted = true;
    return 1;
}

int on_progress(void *door, double down_total, double down, double up_total, double up)
{
    return on_xferinfo(door, (curl_off_t)down_total, (curl_off_t)down, (curl_off_t)up_total, (curl_off_t)up);
}

int on_debug(CURL *easy, curl_infotype type, char *data, size_t length, void *door)
{
    struct job *job = enter(door, DOOR_DEBUG);
    EXPECT(job, easy == job->easy || easy == job->duplicate || !job->easy, "the debug callback got a strange handle");
    if (type != CURLINFO_TEXT && type != CURLINFO_HEADER_IN && type != CURLINFO_HEADER_OUT)
        return 0;
    job->seen.debug_calls++;
    char *text = formatted("%.*s", (int)length, data);
    EXPECT(job, !strcasestr(text, "rdma"), "the debug callback showed RDMA");
    free(text);
    return 0;
}
