#include "tests/bench/stream.h"

#if __has_include("preload/s3shunt.h")
#include "preload/s3shunt.h"
#endif

#include <err.h>
#include <inttypes.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SET(stream, option, value)                                       \
    do {                                                                 \
        if (curl_easy_setopt((stream)->easy, option, value) != CURLE_OK) \
            errx(1, "libcurl refused " #option);                         \
    } while (0)

enum { HEX_DIGEST = 2 * SHA256_DIGEST_LENGTH + 1, TUNED_GET_BUFFER = 512 << 10, TUNED_PUT_BUFFER = 2 << 20 };

__attribute__((format(printf, 1, 2))) static char *text(const char *format, ...)
{
    char *result;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&result, format, arguments) < 0)
        err(1, "vasprintf");
    va_end(arguments);
    return result;
}

static void add_header(struct stream *stream, char *owned_line)
{
    stream->headers = curl_slist_append(stream->headers, owned_line);
    if (!stream->headers)
        errx(1, "no memory for a header");
    free(owned_line);
}

static void to_hex(const unsigned char *digest, char hex[HEX_DIGEST])
{
    for (int i = 0; i < SHA256_DIGEST_LENGTH; i++)
        sprintf(hex + 2 * i, "%02x", digest[i]);
}

// The chain of HMACs that SigV4 runs from the secret to the signature.
static void signature_of(const struct job *job, const char *day, const char *to_sign, char hex[HEX_DIGEST])
{
    const char *steps[] = {job->region, "s3", "aws4_request", to_sign};
    unsigned char key[SHA256_DIGEST_LENGTH];
    char *first = text("AWS4%s", job->secret);
    HMAC(EVP_sha256(), first, (int)strlen(first), (const unsigned char *)day, strlen(day), key, NULL);
    free(first);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        HMAC(EVP_sha256(), key, sizeof key, (const unsigned char *)steps[i], strlen(steps[i]), key, NULL);
    to_hex(key, hex);
}

// Signs as an SDK does. The URL has no query and nothing to escape.
static void sign(struct stream *stream)
{
    const struct job *job = stream->job;
    char stamp[17], day[9], hex[HEX_DIGEST];
    struct tm now;
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&(time_t){time(NULL)}, &now));
    strftime(day, sizeof day, "%Y%m%d", &now);

    const char *host = strstr(stream->url, "://") + 3, *path = strchr(host, '/'), *token = job->session_token;
    char *names = text("host;x-amz-content-sha256;x-amz-date%s", token ? ";x-amz-security-token" : "");
    char *canonical = text("%s\n%s\n\nhost:%.*s\nx-amz-content-sha256:UNSIGNED-PAYLOAD\nx-amz-date:%s\n%s%s%s\n%s\n"
                           "UNSIGNED-PAYLOAD",
                           job->put ? "PUT" : "GET", path, (int)(path - host), host, stamp,
                           token ? "x-amz-security-token:" : "", token ? token : "", token ? "\n" : "", names);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    to_hex(SHA256((unsigned char *)canonical, strlen(canonical), digest), hex);
    char *scope = text("%s/%s/s3/aws4_request", day, job->region);
    char *to_sign = text("AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope, hex);
    signature_of(job, day, to_sign, hex);

    add_header(stream, text("Host: %.*s", (int)(path - host), host));
    add_header(stream, text("x-amz-date: %s", stamp));
    add_header(stream, text("Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                            job->key_id, scope, names, hex));
    free(names);
    free(canonical);
    free(scope);
    free(to_sign);
}

static size_t give(char *buffer, size_t size, size_t count, void *context)
{
    struct stream *stream = context;
    uint64_t left = stream->job->size - stream->at;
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
    if (length > stream->job->size - stream->at)
        return 0;
    memcpy(stream->data + stream->at, bytes, length);
    stream->at += length;
    return length;
}

static void let_libcurl_sign(struct stream *stream)
{
    char *provider = text("aws:amz:%s:s3", stream->job->region);
    SET(stream, CURLOPT_AWS_SIGV4, provider);
    SET(stream, CURLOPT_USERNAME, stream->job->key_id);
    SET(stream, CURLOPT_PASSWORD, stream->job->secret);
    free(provider);
}

void stream_open(struct stream *stream, const struct job *job, uint64_t object_number, char *data)
{
    *stream = (struct stream){.job = job, .easy = curl_easy_init(), .data = data};
    stream->url = text("%s-%" PRIu64, job->url, object_number);
    SET(stream, CURLOPT_URL, stream->url);
    SET(stream, CURLOPT_PRIVATE, stream);
    SET(stream, CURLOPT_NOSIGNAL, 1L);
    SET(stream, CURLOPT_WRITEFUNCTION, take);
    SET(stream, CURLOPT_WRITEDATA, stream);
    if (job->put) {
        SET(stream, CURLOPT_UPLOAD, 1L);
        SET(stream, CURLOPT_INFILESIZE_LARGE, (curl_off_t)job->size);
        SET(stream, CURLOPT_READFUNCTION, give);
        SET(stream, CURLOPT_READDATA, stream);
    }
    if (job->tuned) {
        SET(stream, CURLOPT_BUFFERSIZE, (long)TUNED_GET_BUFFER);
        SET(stream, CURLOPT_UPLOAD_BUFFERSIZE, (long)TUNED_PUT_BUFFER);
    }
    if (job->ca_file)
        SET(stream, CURLOPT_CAINFO, job->ca_file);
#ifdef S3SHUNT_OPT_BUFFER
    if (job->own_buffer) {
        struct s3shunt_buffer buffer = {.data = data, .size = job->size};
        SET(stream, S3SHUNT_OPT_BUFFER, &buffer);
    }
#endif
    if (!job->program_signs)
        let_libcurl_sign(stream);
}

void stream_begin(struct stream *stream)
{
    const struct job *job = stream->job;
    stream->at = 0;
    add_header(stream, text("x-amz-content-sha256: UNSIGNED-PAYLOAD"));
    if (job->session_token)
        add_header(stream, text("x-amz-security-token: %s", job->session_token));
    if (job->ranged && !job->put)
        add_header(stream, text("Range: bytes=0-%" PRIu64, job->size - 1));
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
    if (result != CURLE_OK || status / 100 != 2 || (uint64_t)moved != stream->job->size)
        errx(1, "%s: %s, status %ld, %" CURL_FORMAT_CURL_OFF_T " bytes", stream->url, curl_easy_strerror(result),
             status, moved);
    curl_slist_free_all(stream->headers);
    stream->headers = NULL;
}
