#include "tests/programs/job.h"

#include "tests/programs/must.h"
#include "tests/programs/store.h"

#include <stdlib.h>
#include <string.h>

void job_breach(struct job *job, const char *what)
{
    job->seen.breaches++;
    if (job->seen.last_breach != what)
        fprintf(job->seen.transcript, "BROKEN: %s\n", what);
    job->seen.last_breach = what;
}

static void forget_transfer(struct job *job)
{
    FILE *files[] = {job->seen.transcript, job->source, job->body_sink, job->header_sink};
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i])
            fclose(files[i]);
    job->source = job->body_sink = job->header_sink = NULL;
    free(job->seen.text);
    EVP_MD_CTX_free(job->seen.digest);
}

static FILE *scratch_file(bool wanted, const char *data, size_t length)
{
    if (!wanted)
        return NULL;
    FILE *file = tmpfile();
    MUST(file && fwrite(data, 1, length, file) == length && fseek(file, 0, SEEK_SET) == 0);
    return file;
}

static void begin_transfer(struct job *job)
{
    const struct spec *spec = &job->spec;
    forget_transfer(job);
    job->seen = (struct seen){.thread = pthread_self(), .next_pause = spec->pause_every, .began_ms = now_ms()};
    job->seen.transcript = open_memstream(&job->seen.text, &job->seen.text_length);
    job->seen.digest = EVP_MD_CTX_new();
    MUST(job->seen.transcript && job->seen.digest && EVP_DigestInit(job->seen.digest, EVP_sha256()));
    job->source = scratch_file(is(spec->body, "file"), job->request.body, job->request.body_length);
    job->body_sink = scratch_file(is(spec->write_to, "file"), "", 0);
    job->header_sink = scratch_file(is(spec->headers_to, "file"), "", 0);
}

static struct job *job_new(const struct spec *spec, int copy, CURLSH *share)
{
    struct job *job = calloc(1, sizeof *job);
    MUST(job);
    job->spec = *spec;
    job->spec.key = job->key = store_key(spec, copy);
    job->share = spec->share ? share : NULL;
    for (int kind = 0; kind < DOOR_COUNT; kind++)
        job->doors[kind] = (struct door){job, kind};
    return job;
}

static void build_request(struct job *job)
{
    const struct spec *spec = &job->spec;
    char *query = NULL;
    if (is(spec->op, "part")) {
        job->upload_id = store_create_upload(spec);
        query = formatted("partNumber=1&uploadId=%s", job->upload_id);
    }
    const char *read_method = is(spec->op, "head") ? "HEAD" : "GET";
    request_build(&job->request, spec, spec_uploads(spec) ? "PUT" : read_method, query);
    free(query);
}

// The handle keeps its options, or its duplicate does; the program only points it at the new transfer's state.
static struct job *repeat(const struct spec *spec, struct job *job)
{
    struct spec before = job->spec;
    job->spec = *spec;
    job->spec.key = job->key;
    if (is(spec->handle, "duplicate")) {
        CURL *duplicate = job->duplicate ? job->duplicate : curl_easy_duphandle(job->easy);
        curl_easy_cleanup(job->easy);
        job->easy = duplicate;
        job->duplicate = NULL;
    }
    bool was_swapped = job->seen.swapped;
    begin_transfer(job);
    if (job->easy && (was_swapped || job->source || job->body_sink || job->header_sink))
        options_set_pointers(job);
    if (job->easy)
        options_set_for_repeat(job, &before);
    return job;
}

static struct job *renew(const struct spec *spec, int copy, struct job *previous, CURLSH *share)
{
    struct job *job = job_new(spec, copy, share);
    bool inherits = previous && previous->easy && !is(spec->handle, "new");
    if (inherits) {
        job->easy = previous->easy;
        previous->easy = NULL;
    } else {
        job_free(previous);
        previous = NULL;
        job->easy = curl_easy_init();
    }
    if (inherits && is(spec->handle, "reset"))
        curl_easy_reset(job->easy);
    build_request(job);
    begin_transfer(job);
    if (job->easy)
        options_set_all(job, inherits && is(spec->handle, "reuse"));
    job_free(previous);
    return job;
}

struct job *job_start(const struct spec *spec, int copy, struct job *previous, CURLSH *share)
{
    bool repeats = is(spec->handle, "again") || is(spec->handle, "duplicate");
    if (repeats && !previous)
        errx(EXIT_MISUSE, "there is no handle to go on with");
    struct job *job = repeats ? repeat(spec, previous) : renew(spec, copy, previous, share);
    if (spec_uploads(spec))
        store_set_scene(&job->spec);
    if (!job->easy)
        job->setup_result = CURLE_OUT_OF_MEMORY;
    job->seen.finished = job->setup_result != CURLE_OK;
    job->seen.result = job->setup_result;
    return job;
}

static void replay_sinks(struct job *job)
{
    char buffer[CURL_MAX_WRITE_SIZE];
    if (job->header_sink && fseek(job->header_sink, 0, SEEK_SET) == 0)
        while (fgets(buffer, sizeof buffer, job->header_sink))
            record_header(job, buffer, strlen(buffer));
    if (job->body_sink && fseek(job->body_sink, 0, SEEK_SET) == 0)
        for (size_t length = 0; (length = fread(buffer, 1, sizeof buffer, job->body_sink)) > 0;)
            record_body(job, buffer, length);
    if (job->source)
        job->seen.sent = ftell(job->source);
    else if (spec_posts_fields(&job->spec))
        job->seen.sent = (long)job->request.body_length;
}

void job_finish(struct job *job)
{
    replay_sinks(job);
    record_outcome(job);
    if (job->upload_id) {
        struct curl_header *etag = NULL;
        if (job_succeeded(job))
            EXPECT(job, curl_easy_header(job->easy, "etag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK,
                   "a part has no ETag");
        store_end_upload(&job->spec, job->upload_id, etag ? etag->value : NULL);
    }
    if (spec_uploads(&job->spec) && job->spec.inspect) {
        enum stored stored = store_inspect(&job->spec, job->seen.transcript);
        EXPECT(job, stored == STORED_NEW || !job_succeeded(job), "an upload succeeded but is not stored");
        EXPECT(job, stored != STORED_OTHER, "the object is neither the old one nor the new");
    }
    MUST(fflush(job->seen.transcript) == 0);
}

void job_free(struct job *job)
{
    if (!job)
        return;
    curl_easy_cleanup(job->easy);
    curl_easy_cleanup(job->duplicate);
    curl_url_cleanup(job->url);
    forget_transfer(job);
    request_free(&job->request);
    free(job->upload_id);
    free(job->key);
    free(job);
}
