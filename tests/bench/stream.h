// One libcurl handle that moves an object, from memory or into it, again and again.
#pragma once

#include <curl/curl.h>
#include <stdbool.h>
#include <stdint.h>

enum { MIXED_SIZES = 6 };

struct job {
    bool put;
    bool tuned;         // raise libcurl's buffers as far as they go
    bool ranged;        // a GET states its length in a Range header
    bool mixed;         // MIXED_SIZES objects take turns, from half of the size up to all of it
    bool own_buffer;    // S3SHUNT_OPT_BUFFER in place of the callbacks
    bool program_signs; // otherwise libcurl does
    const char *url;    // of the object, less its number
    const char *ca_file;
    const char *key_id, *secret, *session_token, *region;
    uint64_t size, seed;
};

struct stream {
    const struct job *job;
    CURL *easy;
    struct curl_slist *headers;
    char *url;
    char *data;
    uint64_t object_number, turn, size, at;
    uint64_t transfers_left;
};

uint64_t job_size(const struct job *job, uint64_t turn);

// All of these exit on failure.
void stream_open(struct stream *stream, const struct job *job, uint64_t object_number, char *data);
void stream_begin(struct stream *stream);
void stream_end(struct stream *stream, CURLcode result);
