// One easy handle, and all that the program has seen of its transfer.
#pragma once

#include "tests/programs/request.h"

#include <openssl/evp.h>
#include <pthread.h>

// Each callback has a user pointer of its own, so that a mix-up shows.
enum door_kind { DOOR_WRITE, DOOR_SWAPPED, DOOR_HEADER, DOOR_READ, DOOR_SEEK, DOOR_PROGRESS, DOOR_DEBUG, DOOR_COUNT };

struct door {
    struct job *job;
    enum door_kind kind;
};

struct progress {
    curl_off_t down_total, down, up_total, up;
};

// Starts from zero with each transfer.
struct seen {
    FILE *transcript;
    char *text;
    size_t text_length;
    pthread_t thread;
    long began_ms;
    unsigned breaches;
    const char *last_breach;

    EVP_MD_CTX *digest;
    long received, sent, next_pause;
    long header_lines, interim_lines, pauses, rewinds, debug_calls, progress_calls;
    char error_body[512]; // the start of the body of a response that is no success
    struct progress progress;
    bool in_headers, in_interim, wrong_bytes, asked_for_body;
    bool reached;     // the body got to spec.at
    int pause_wanted; // the direction that the driver is to pause
    bool paused, paused_at_header, swapped, aborted, added, finished, abandoned;
    CURLcode result;
};

struct job {
    struct spec spec;
    char *key;
    CURL *easy;
    CURL *duplicate; // made in mid-transfer, for the next line
    CURLSH *share;
    CURLU *url;
    struct request request;
    char *upload_id;
    FILE *source, *body_sink, *header_sink;
    struct door doors[DOOR_COUNT];
    char error[CURL_ERROR_SIZE];
    CURLcode setup_result;
    struct seen seen;
};

// job.c. Takes `previous`, which may be NULL, and uses its handle as spec->handle says.
struct job *job_start(const struct spec *spec, int copy, struct job *previous, CURLSH *share);
// Completes the transcript, which stays in seen.text until the job is started again or freed.
void job_finish(struct job *job);
void job_free(struct job *job);
// Notes that libcurl's contract was broken.
void job_breach(struct job *job, const char *what);
#define EXPECT(job, condition, what) ((condition) ? (void)0 : job_breach(job, what))

// options.c. A used handle still has another transfer's options.
void options_set_all(struct job *job, bool used);
void options_set_pointers(struct job *job);
void options_set_for_repeat(struct job *job, const struct spec *before);

// callbacks.c
size_t on_write(char *data, size_t size, size_t count, void *door);
size_t on_header(char *data, size_t size, size_t count, void *door);
size_t on_read(char *data, size_t size, size_t count, void *door);
int on_seek(void *door, curl_off_t offset, int origin);
int on_xferinfo(void *door, curl_off_t down_total, curl_off_t down, curl_off_t up_total, curl_off_t up);
int on_progress(void *door, double down_total, double down, double up_total, double up);
int on_debug(CURL *easy, curl_infotype type, char *data, size_t length, void *door);
void job_resume(struct job *job);
// Whether the job has paused for good, for its driver to do what spec.midway says.
bool job_awaits_driver(const struct job *job);

// record.c
void record_header(struct job *job, const char *data, size_t length);
void record_body(struct job *job, const char *data, size_t length);
// Checks what getinfo says of the request itself.
void record_request(struct job *job);
void record_answers(struct job *job, const char *moment);
void record_outcome(struct job *job);
long job_status(const struct job *job);
bool job_succeeded(const struct job *job);
