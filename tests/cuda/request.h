// Signed requests to the lab's bucket, for the programs that bring their own buffer.
#pragma once

#include "preload/s3shunt.h"

#include <stdbool.h>

struct request {
    CURL *easy;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    // What the callbacks serve. Without data they count what they are offered, and give nothing.
    char *data;
    size_t size, called_back;
};

// Sets the options that every request has, on a new handle unless it has one.
void request_open(struct request *request);
void request_close(struct request *request);
void request_add_header(struct request *request, const char *header);
// `key` may also be a whole URL.
void request_get(struct request *request, const char *key);
// A negative size is not passed on.
void request_put(struct request *request, const char *key, curl_off_t size);
void request_put_fields(struct request *request, const char *key, const void *fields, size_t size);
