#include "tests/programs/request.h"

#include "tests/programs/digest.h"
#include "tests/programs/must.h"
#include "tests/programs/seeded.h"
#include "tests/programs/sign.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { AWS_CHUNK = 64 * 1024 };

void request_add_header(struct request *request, const char *format, ...)
{
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    MUST(length >= 0);
    request->headers = curl_slist_append(request->headers, line);
    MUST(request->headers);
    free(line);
}

void request_add_query(struct request *request, const char *query)
{
    if (!query)
        return;
    char *old = request->query;
    request->query = old ? formatted("%s&%s", old, query) : formatted("%s", query);
    free(old);
}

static void add_route(struct request *request, const struct spec *spec, const char *address)
{
    const char *port = strrchr(address, ':');
    MUST(port);
    char *route = NULL;
    if (is(spec->route, "resolve"))
        route = formatted("%s:%.*s", request->authority, (int)(port - address), address);
    else
        route = formatted("::%s", address);
    request->route = curl_slist_append(NULL, route);
    MUST(request->route);
    free(route);
}

static void locate(struct request *request, const struct spec *spec)
{
    const char *address = strstr(spec->endpoint, "://");
    MUST(address);
    address += strlen("://");
    const char *name = spec->name ? spec->name : address;
    if (is(spec->style, "virtual")) {
        request->authority = formatted("%s.%s", spec->bucket, name);
        request->path = formatted("/%s", spec->key);
    } else {
        request->authority = formatted("%s", name);
        request->path = formatted("/%s/%s", spec->bucket, spec->key);
    }
    if (spec->name)
        add_route(request, spec, address);
}

static void frame(struct request *request, const char *trailer)
{
    char *payload = request->body;
    size_t length = request->body_length;
    FILE *out = open_memstream(&request->body, &request->body_length);
    MUST(out);
    for (size_t done = 0; done < length; done += AWS_CHUNK) {
        size_t step = MIN(AWS_CHUNK, length - done);
        fprintf(out, "%zx\r\n", step);
        fwrite(payload + done, 1, step, out);
        fputs("\r\n", out);
    }
    fprintf(out, "0\r\n%s\r\n\r\n", trailer);
    MUST(fclose(out) == 0);
    free(payload);
}

static void state_payload(struct request *request, const struct spec *spec)
{
    if (is(spec->sign, "presigned") || is(spec->sign, "v2") || is(spec->payload, "unstated"))
        return;
    if (is(spec->payload, "hash"))
        request_add_header(request, "x-amz-content-sha256: %s",
                           digest_hex(digest_of("sha256", request->body, request->body_length)).text);
    else if (is(spec->payload, "chunked"))
        request_add_header(request, "x-amz-content-sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER");
    else
        request_add_header(request, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
}

static bool spec_has_header(const struct spec *spec, const char *start)
{
    for (int i = 0; i < spec->header_count; i++)
        if (strncasecmp(spec->headers[i], start, strlen(start)) == 0)
            return true;
    return false;
}

// Hashes the payload as the spec asks, then corrupts and frames it.
static void protect_body(struct request *request, const struct spec *spec)
{
    char *algorithm = formatted("%.*s", (int)strcspn(spec->checksum, "|"), spec->checksum);
    char *checksum = NULL;
    if (!is(algorithm, "none"))
        checksum = formatted("x-amz-checksum-%s:%s", algorithm,
                             digest_base64(digest_of(algorithm, request->body, request->body_length)).text);
    if (spec->md5)
        request_add_header(request, "content-md5: %s",
                           digest_base64(digest_of("md5", request->body, request->body_length)).text);
    if (spec->corrupt)
        request->body[request->body_length / 2] ^= 1;
    if (is(spec->payload, "chunked")) {
        MUST(checksum);
        if (!spec_has_header(spec, "content-encoding:"))
            request_add_header(request, "content-encoding: aws-chunked");
        request_add_header(request, "x-amz-trailer: x-amz-checksum-%s", algorithm);
        request_add_header(request, "x-amz-decoded-content-length: %zu", request->body_length);
        frame(request, checksum);
    } else if (checksum) {
        request_add_header(request, "%s", checksum);
    }
    free(checksum);
    free(algorithm);
}

static void add_signed_headers(struct request *request, const struct spec *spec)
{
    for (int i = 0; i < spec->header_count; i++)
        request_add_header(request, "%s", spec->headers[i]);
    if (spec->host)
        request_add_header(request, "Host: %s", spec->host);
    if (spec->token)
        request_add_header(request, "x-amz-security-token: %s", spec->token);
    if (spec->range && is(spec->range_by, "header"))
        request_add_header(request, "range: bytes=%s", spec->range);
    if (spec_uploads(spec) && spec->sign_length)
        request_add_header(request, "content-length: %zu", request->body_length);
    if (spec_posts_fields(spec) && !spec_has_header(spec, "content-type:"))
        request_add_header(request, "content-type: application/octet-stream");
}

static void add_unsigned_headers(struct request *request, const struct spec *spec)
{
    if (spec->range && is(spec->range_by, "unsigned-header"))
        request_add_header(request, "Range: bytes=%s", spec->range);
    if (!spec_uploads(spec))
        return;
    if (!spec->expect)
        request_add_header(request, "Expect:");
    if (is(spec->size_by, "header")) {
        if (!spec->sign_length)
            request_add_header(request, "Content-Length: %zu", request->body_length);
        request_add_header(request, "Transfer-Encoding:");
    } else if (is(spec->size_by, "none") && is(spec->payload, "chunked")) {
        request_add_header(request, "transfer-encoding: chunked");
        request_add_header(request, "content-length:");
    }
}

void request_build(struct request *request, const struct spec *spec, const char *method, const char *query)
{
    *request = (struct request){.method = method, .body_length = spec_uploads(spec) ? (size_t)spec->size : 0};
    request->body = calloc(1, request->body_length + 1);
    MUST(request->body);
    seeded_fill((uint64_t)spec->seed, 0, request->body, request->body_length);
    locate(request, spec);
    request_add_query(request, spec->query);
    request_add_query(request, query);
    state_payload(request, spec);
    if (spec_uploads(spec))
        protect_body(request, spec);
    add_signed_headers(request, spec);
    sign_request(request, spec);
    add_unsigned_headers(request, spec);
    request->url = formatted("%.*s://%s%s%s%s", (int)strcspn(spec->endpoint, ":"), spec->endpoint, request->authority,
                             request->path, request->query ? "?" : "", request->query ? request->query : "");
}

void request_free(struct request *request)
{
    free(request->authority);
    free(request->path);
    free(request->query);
    free(request->url);
    free(request->body);
    curl_slist_free_all(request->headers);
    curl_slist_free_all(request->route);
    *request = (struct request){0};
}
