#include "tests/cuda/request.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        errx(2, "%s is not set; run this under scripts/lab", name);
    return value;
}

static size_t take(char *bytes, size_t size, size_t count, void *argument)
{
    struct request *request = argument;
    size_t length = size * count;
    if (request->data) {
        length = MIN(length, request->size - request->called_back);
        memcpy(request->data + request->called_back, bytes, length);
    }
    request->called_back += length;
    return length;
}

static size_t give(char *bytes, size_t size, size_t count, void *argument)
{
    struct request *request = argument;
    if (!request->data)
        return CURL_READFUNC_ABORT;
    size_t length = MIN(size * count, request->size - request->called_back);
    memcpy(bytes, request->data + request->called_back, length);
    request->called_back += length;
    return length;
}

void request_add_header(struct request *request, const char *header)
{
    request->headers = curl_slist_append(request->headers, header);
    curl_easy_setopt(request->easy, CURLOPT_HTTPHEADER, request->headers);
}

void request_open(struct request *request)
{
    if (!request->easy && !(request->easy = curl_easy_init()))
        errx(2, "curl_easy_init failed");
    CURL *easy = request->easy;
    char provider[100];
    snprintf(provider, sizeof provider, "aws:amz:%s:s3", variable("AWS_REGION"));
    curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, provider);
    curl_easy_setopt(easy, CURLOPT_USERNAME, variable("AWS_ACCESS_KEY_ID"));
    curl_easy_setopt(easy, CURLOPT_PASSWORD, variable("AWS_SECRET_ACCESS_KEY"));
    curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("CURL_CA_BUNDLE"));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, request->error);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, request);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, give);
    curl_easy_setopt(easy, CURLOPT_READDATA, request);
    curl_slist_free_all(request->headers);
    request->headers = NULL;
    request_add_header(request, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
}

void request_close(struct request *request)
{
    curl_easy_cleanup(request->easy);
    curl_slist_free_all(request->headers);
    *request = (struct request){0};
}

void request_get(struct request *request, const char *key)
{
    char url[1000];
    snprintf(url, sizeof url, "%s/lab/%s", variable("AWS_ENDPOINT_URL"), key);
    curl_easy_setopt(request->easy, CURLOPT_URL, strstr(key, "://") ? key : url);
    curl_easy_setopt(request->easy, CURLOPT_CUSTOMREQUEST, NULL);
    curl_easy_setopt(request->easy, CURLOPT_HTTPGET, 1L);
    request->called_back = 0;
}

void request_put(struct request *request, const char *key, curl_off_t size)
{
    request_get(request, key);
    curl_easy_setopt(request->easy, CURLOPT_UPLOAD, 1L);
    if (size >= 0)
        curl_easy_setopt(request->easy, CURLOPT_INFILESIZE_LARGE, size);
}

void request_put_fields(struct request *request, const char *key, const void *fields, size_t size)
{
    request_get(request, key);
    curl_easy_setopt(request->easy, CURLOPT_CUSTOMREQUEST, "PUT");
    curl_easy_setopt(request->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl_easy_setopt(request->easy, CURLOPT_POSTFIELDS, fields);
}
