// From a spec to calls of curl_easy_setopt.
#include "tests/programs/job.h"
#include "tests/programs/must.h"
#include "tests/programs/sign.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void note(struct job *job, CURLcode result)
{
    if (job->setup_result == CURLE_OK)
        job->setup_result = result;
}

#define SET(option, value) note(job, curl_easy_setopt(job->easy, option, value))
// For options whose default is zero, which a fresh handle is never told.
#define SET_IF_ANY(option, value) (used || (uintptr_t)(value) != 0 ? SET(option, value) : (void)0)

static void set_url(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    if (is(spec->url_by, "curlu")) {
        job->url = curl_url();
        MUST(job->url && curl_url_set(job->url, CURLUPART_URL, job->request.url, 0) == CURLUE_OK);
    }
    SET_IF_ANY(CURLOPT_CURLU, job->url);
    // libcurl copies its strings, so a program may reuse the memory at once.
    char *url = job->url ? NULL : formatted("%s", job->request.url);
    SET(CURLOPT_URL, url);
    if (url)
        explicit_bzero(url, strlen(url));
    free(url);
    SET_IF_ANY(CURLOPT_RESOLVE, is(spec->route, "resolve") ? job->request.route : NULL);
    SET_IF_ANY(CURLOPT_CONNECT_TO, is(spec->route, "connect-to") ? job->request.route : NULL);
    SET_IF_ANY(CURLOPT_PROXY, spec->proxy);
    SET_IF_ANY(CURLOPT_HTTPPROXYTUNNEL, spec->tunnel);
    const char *authorities = getenv("CURL_CA_BUNDLE");
    if (authorities) {
        SET(CURLOPT_CAINFO, authorities);
        SET(CURLOPT_CAPATH, NULL);
    }
}

static void set_identity(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    char *keys = is(spec->sign, "curl") ? formatted("%s:%s", spec->access, spec->secret) : NULL;
    SET_IF_ANY(CURLOPT_AWS_SIGV4, keys ? "aws:amz:" SIGN_REGION ":s3" : NULL);
    SET_IF_ANY(CURLOPT_USERPWD, keys);
    free(keys);
}

static void set_range(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    SET_IF_ANY(CURLOPT_RANGE, is(spec->range_by, "option") ? spec->range : NULL);
    SET_IF_ANY(CURLOPT_RESUME_FROM_LARGE, (curl_off_t)(is(spec->range_by, "resume") ? spec_first_byte(spec) : 0));
}

static void set_fields(struct job *job)
{
    const struct spec *spec = &job->spec;
    if (is(spec->size_by, "long"))
        SET(CURLOPT_POSTFIELDSIZE, (long)job->request.body_length);
    else
        SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)job->request.body_length);
    if (is(spec->body, "fields")) {
        SET(CURLOPT_POSTFIELDS, job->request.body);
        return;
    }
    SET(CURLOPT_COPYPOSTFIELDS, job->request.body);
    memset(job->request.body, 0, job->request.body_length);
}

static void set_method(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    if (used) {
        SET(CURLOPT_POSTFIELDS, NULL);
        SET(CURLOPT_POSTFIELDSIZE, -1L);
        SET(CURLOPT_INFILESIZE, -1L);
        SET(CURLOPT_UPLOAD, 0L);
        SET(CURLOPT_HTTPGET, 1L);
    }
    SET_IF_ANY(CURLOPT_CUSTOMREQUEST, spec->custom || spec_posts_fields(spec) ? job->request.method : NULL);
    if (is(spec->op, "head"))
        SET(CURLOPT_NOBODY, 1L);
    if (spec_posts_fields(spec)) {
        set_fields(job);
    } else if (spec_uploads(spec)) {
        SET(CURLOPT_UPLOAD, 1L);
        if (is(spec->size_by, "large"))
            SET(CURLOPT_INFILESIZE_LARGE, (curl_off_t)job->request.body_length);
        else if (is(spec->size_by, "long"))
            SET(CURLOPT_INFILESIZE, (long)job->request.body_length);
    }
}

static void set_callbacks(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    SET_IF_ANY(CURLOPT_WRITEFUNCTION, is(spec->write_to, "callback") ? on_write : NULL);
    SET_IF_ANY(CURLOPT_HEADERFUNCTION, is(spec->headers_to, "callback") ? on_header : NULL);
    SET_IF_ANY(CURLOPT_HEADER, (long)is(spec->headers_to, "body"));
    SET_IF_ANY(CURLOPT_READFUNCTION, spec_uploads(spec) && !job->source ? on_read : NULL);
    SET_IF_ANY(CURLOPT_SEEKFUNCTION, is(spec->seek, "none") ? NULL : on_seek);
    SET_IF_ANY(CURLOPT_XFERINFOFUNCTION, is(spec->progress, "xferinfo") ? on_xferinfo : NULL);
    if (is(spec->progress, "doubles"))
        SET(CURLOPT_PROGRESSFUNCTION, on_progress);
    if (used || !is(spec->progress, "none"))
        SET(CURLOPT_NOPROGRESS, (long)is(spec->progress, "none"));
    SET_IF_ANY(CURLOPT_DEBUGFUNCTION, spec->debug ? on_debug : NULL);
    SET_IF_ANY(CURLOPT_VERBOSE, spec->debug);
}

void options_set_pointers(struct job *job)
{
    const struct spec *spec = &job->spec;
    void *body = job->body_sink ? (void *)job->body_sink : &job->doors[DOOR_WRITE];
    void *headers = job->header_sink;
    if (is(spec->headers_to, "callback") || is(spec->headers_to, "write"))
        headers = &job->doors[DOOR_HEADER];
    if (!is(spec->write_to, "stdout") || !is(spec->handle, "new"))
        SET(CURLOPT_WRITEDATA, is(spec->write_to, "stdout") ? stdout : body);
    SET(CURLOPT_HEADERDATA, headers);
    SET(CURLOPT_READDATA, job->source ? (void *)job->source : &job->doors[DOOR_READ]);
    SET(CURLOPT_SEEKDATA, &job->doors[DOOR_SEEK]);
    SET(CURLOPT_XFERINFODATA, &job->doors[DOOR_PROGRESS]);
    SET(CURLOPT_DEBUGDATA, &job->doors[DOOR_DEBUG]);
    SET(CURLOPT_PRIVATE, job);
    SET(CURLOPT_ERRORBUFFER, job->error);
}

static void set_limits(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    SET_IF_ANY(CURLOPT_TIMEOUT_MS, spec->timeout_ms);
    SET_IF_ANY(CURLOPT_LOW_SPEED_TIME, spec->low_speed_s);
    SET_IF_ANY(CURLOPT_LOW_SPEED_LIMIT, spec->low_speed_s ? 1L : 0L);
    SET_IF_ANY(CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)spec->max_size);
    SET_IF_ANY(CURLOPT_MAX_RECV_SPEED_LARGE, (curl_off_t)spec->max_speed);
    SET_IF_ANY(CURLOPT_MAX_SEND_SPEED_LARGE, (curl_off_t)spec->max_speed);
    if (spec->buffer) {
        SET(CURLOPT_BUFFERSIZE, spec->buffer);
        SET(CURLOPT_UPLOAD_BUFFERSIZE, spec->buffer);
    }
}

void options_set_all(struct job *job, bool used)
{
    const struct spec *spec = &job->spec;
    SET(CURLOPT_NOSIGNAL, 1L);
    set_url(job, used);
    SET_IF_ANY(CURLOPT_HTTPHEADER, job->request.headers);
    set_identity(job, used);
    set_range(job, used);
    set_method(job, used);
    set_callbacks(job, used);
    options_set_pointers(job);
    set_limits(job, used);
    SET_IF_ANY(CURLOPT_FAILONERROR, spec->fail);
    SET_IF_ANY(CURLOPT_FOLLOWLOCATION, spec->follow);
    SET_IF_ANY(CURLOPT_ACCEPT_ENCODING, spec->decode ? "gzip" : NULL);
    SET_IF_ANY(CURLOPT_FILETIME, spec->filetime);
    SET_IF_ANY(CURLOPT_SHARE, job->share);
}

void options_set_for_repeat(struct job *job, const struct spec *before)
{
    // libcurl 7.88 leaves CURLOPT_AWS_SIGV4 out of a duplicate.
    if (is(job->spec.handle, "duplicate") && curl_version_info(CURLVERSION_NOW)->version_num < 0x080000)
        set_identity(job, false);
    if (job->spec.timeout_ms != before->timeout_ms)
        SET(CURLOPT_TIMEOUT_MS, job->spec.timeout_ms);
    if (job->spec.range != before->range)
        set_range(job, true);
}
