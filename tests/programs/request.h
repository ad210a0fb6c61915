// The URL, headers and body that a spec describes, signed as a self-signing S3 client would sign them.
#pragma once

#include "tests/programs/spec.h"

#include <curl/curl.h>

struct request {
    const char *method;
    char *authority, *path, *query; // the query is NULL if there is none
    char *url;
    struct curl_slist *headers;
    struct curl_slist *route; // for CURLOPT_RESOLVE or CURLOPT_CONNECT_TO
    char *body;               // as it goes on the wire, with any aws-chunked framing
    size_t body_length;
};

// `query` is added to the spec's and may be NULL.
void request_build(struct request *request, const struct spec *spec, const char *method, const char *query);
__attribute__((format(printf, 2, 3))) void request_add_header(struct request *request, const char *format, ...);
void request_add_query(struct request *request, const char *query);
void request_free(struct request *request);
