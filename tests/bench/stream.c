#include "tests/bench/stream.h"

#include "preload/s3shunt.h"
#include "tests/programs/digest.h"
#include "tests/programs/must.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SET(stream, option, value)                                       \
    do {                                                                 \
        if (curl_easy_setopt((stream)->easy, option, value) != CURLE_OK) \
            errx(1, "libcurl refused " #option);                         \
    } while (0)

enum { TUNED_GET_BUFFER = 512 << 10, TUNED_PUT_BUFFER = 2 << 20 };

static void add_header(struct stream *stream, char *owned_line)
{
    stream->headers = curl_slist_append(stream->headers, owned_line);
    if (!stream->headers)
        errx(1, "no memory for a header");
    free(owned_line);
}

static struct digest_text signature_of(const struct job *job, const char *day, const char *to_sign)
{
    const char *steps[] = {job->region, "s3", "aws4_request", to_sign};
    char *first = formatted("AWS4%s", job->secret);
    struct digest key = digest_hmac("sha256", first, strlen(first), day);
    free(first);
    for (size_t i = 0; i < COUNT(steps); i++)
        key = digest_hmac("sha256", key.bytes, key.length, steps[i]);
    return digest_hex(key);
}

// Signs as an SDK does. The URL has no query and nothing to escape.
static void sign(struct stream *stream)
{
    const struct job *job = stream->job;
    char stamp[17], day[9];
    struct tm now;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &now));
    strftime(day, sizeof day, "%Y%m%d", &now);

    const char *host = strstr(stream->url, "://") + 3, *path = strchr(host, '/'), *token = job->session_token;
    char *names = formatted("host;x-amz-content-sha256;x-amz-date%s", token ? ";x-amz-security-token" : "");
    char *canonical =
        formatted("%s\n%s\n\nhost:%.*s\nx-amz-content-sha256:UNSIGNED-PAYLOAD\nx-amz-date:%s\n%s%s%s\n%s\n"
                  "UNSIGNED-PAYLOAD",
                  job->put ? "PUT" : "GET", path, (int)(path - host), host, stamp, token ? "x-amz-security-token:" : "",
                  token ? token : "", token ? "\n" : "", names);
    struct digest_text hash = digest_hex(digest_of("sha256", canonical, strlen(canonical)));
    char *scope = formatted("%s/%s/s3/aws4_request", day, job->region);
    char *to_sign = formatted("AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope, hash.text);
    struct digest_text signature = signature_of(job, day, to_sign);

    add_header(stream, formatted("Host: %.*s", (int)(path - host), host));
    add_header(stream, formatted("x-amz-date: %s", stamp));
    add_header(stream, formatted("Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                                 job->key_id, scope, names, signature.text));
    free(names);
    free(canonical);
    free(scope);
    free(to_sign);
}

static size_t give(char *buffer, size_t size, size_t count, void *context)
{
    struct stream *stream = context;
    uint64_t left = stream->size - stream->at;
    size_t length = size * count < left ? size * count : left;
    memcpy(buffer, stream->data + stream->at, length);
    stream->at += length;
    return length;
}

static size_t take(char *bytes, size_t size, size_t count, void *context)
{
    struct stream *stream = context;
    size_t length = size * count;
    if (stream->job->put)
        return length;
    if (length > stream->size - stream->at)
        return 0;
    memcpy(stream->data + stream->at, bytes, length);
    stream->at += length;
    return length;
}

static void let_libcurl_sign(struct stream *stream)
{
    char *provider = formatted("aws:amz:%s:s3", stream->job->region);
    SET(stream, CURLOPT_AWS_SIGV4, provider);
    SET(stream, CURLOPT_USERNAME, stream->job->key_id);
    SET(stream, CURLOPT_PASSWORD, stream->job->secret);
    free(provider);
}

uint64_t job_size(const struct job *job, uint64_t turn)
{
    static const uint64_t percent[MIXED_SIZES] = {100, 59, 83, 71, 50, 94};
    return job->mixed ? (job->size * percent[turn % MIXED_SIZES] + 99) / 100 : job->size;
}

static void name_object(struct stream *stream)
{
    const struct job *job = stream->job;
    uint64_t kind = job->mixed ? stream->turn % MIXED_SIZES : 0;
    free(stream->url);
    stream->url = formatted("%s-%" PRIu64 "%.*s", job->url, stream->object_number, (int)kind, "xxxxx");
    stream->size = job_size(job, stream->turn);
    SET(stream, CURLOPT_URL, stream->url);
    if (job->put)
        SET(stream, CURLOPT_INFILESIZE_LARGE, (curl_off_t)stream->size);
}

void stream_open(struct stream *stream, const struct job *job, uint64_t object_number, char *data)
{
    *stream = (struct stream){.job = job, .easy = curl_easy_init(), .data = data, .object_number = object_number};
    name_object(stream);
    SET(stream, CURLOPT_PRIVATE, stream);
    SET(stream, CURLOPT_NOSIGNAL, 1L);
    SET(stream, CURLOPT_WRITEFUNCTION, take);
    SET(stream, CURLOPT_WRITEDATA, stream);
    if (job->put) {
        SET(stream, CURLOPT_UPLOAD, 1L);
        SET(stream, CURLOPT_READFUNCTION, give);
        SET(stream, CURLOPT_READDATA, stream);
    }
    if (job->tuned) {
        SET(stream, CURLOPT_BUFFERSIZE, (long)TUNED_GET_BUFFER);
        SET(stream, CURLOPT_UPLOAD_BUFFERSIZE, (long)TUNED_PUT_BUFFER);
    }
    if (job->ca_file)
        SET(stream, CURLOPT_CAINFO, job->ca_file);
    if (job->own_buffer) {
        struct s3shunt_buffer buffer = {.data = data, .size = job->size};
        SET(stream, S3SHUNT_OPT_BUFFER, &buffer);
    }
    if (!job->program_signs)
        let_libcurl_sign(stream);
}

void stream_begin(struct stream *stream)
{
    const struct job *job = stream->job;
    stream->at = 0;
    if (job->mixed)
        name_object(stream);
    add_header(stream, formatted("x-amz-content-sha256: UNSIGNED-PAYLOAD"));
    if (job->session_token)
        add_header(stream, formatted("x-amz-security-token: %s", job->session_token));
    if (job->ranged && !job->put)
        add_header(stream, formatted("Range: bytes=0-%" PRIu64, stream->size - 1));
    if (job->program_signs)
        sign(stream);
    SET(stream, CURLOPT_HTTPHEADER, stream->headers);
}

void stream_end(struct stream *stream, CURLcode result)
{
    long status = 0;
    curl_off_t moved = 0;
    curl_easy_getinfo(stream->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(stream->easy, stream->job->put ? CURLINFO_SIZE_UPLOAD_T : CURLINFO_SIZE_DOWNLOAD_T, &moved);
    if (result != CURLE_OK || status / 100 != 2 || (uint64_t)moved != stream->size)
        errx(1, "%s: %s, status %ld, %" CURL_FORMAT_CURL_OFF_T " bytes", stream->url, curl_easy_strerror(result),
             status, moved);
    curl_slist_free_all(stream->headers);
    stream->headers = NULL;
    stream->turn++;
}
