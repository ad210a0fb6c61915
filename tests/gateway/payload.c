#include "tests/gateway/payload.h"

#include <errno.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/gateway/habits.h"

bool payload_checksums_count(const struct request *request)
{
    return !request->habits->ignores_checksums && !request->hits.of[FAULT_NO_CHECKSUM_CHECK];
}

static bool disk_failed(struct request *request)
{
    return reply_error(request, 507, "InsufficientStorage", strerror(errno));
}

static bool badly_framed(struct request *request)
{
    return reply_error(request, 400, "IncompleteBody", "The aws-chunked framing is malformed.");
}

static bool start_checksum(struct payload *payload, struct request *request)
{
    const struct algorithm *chosen = algorithm_called(request_header(request, "x-amz-trailer"));
    for (const struct field *header = request->headers; header; header = header->next) {
        const struct algorithm *named = starts_with(header->name, "x-amz-") ? algorithm_called(header->name) : NULL;
        if (named && chosen)
            return reply_error(request, 400, "InvalidArgument", "Only one checksum may be given.");
        chosen = named ? named : chosen;
    }
    const char *declared = request_header(request, "x-amz-sdk-checksum-algorithm");
    if (declared && algorithm_called(declared) != chosen)
        return reply_error(request, 400, "InvalidRequest", "x-amz-sdk-checksum-algorithm names a missing checksum.");
    digest_start(&payload->checksum, chosen);
    return true;
}

bool payload_start(struct payload *payload, struct request *request)
{
    const char *hash = request_header(request, "x-amz-content-sha256");
    payload->framing = starts_with(hash, "STREAMING-") ? CHUNK_SIZE : UNFRAMED;
    if (hash && payload->framing == UNFRAMED && !same(hash, "UNSIGNED-PAYLOAD"))
        digest_start(&payload->sha256, sha256);
    if (!request->hits.of[FAULT_FAST_ETAG] || !request->length || request_header(request, "content-md5"))
        digest_start(&payload->md5, md5);
    // Elsewhere a checksum header is not about this body; and the server that reads short does not notice.
    bool checked = op_takes_token(request->op) && !(request->by_rdma && request->hits.of[FAULT_SHORT_READ]);
    if (checked && payload_checksums_count(request) && !start_checksum(payload, request))
        return false;
    payload->blob = blob_new(request->length && !request->hits.of[FAULT_SINK]);
    return payload->blob || disk_failed(request);
}

static bool add_data(struct payload *payload, struct request *request, const char *bytes, size_t length)
{
    digest_add(&payload->md5, bytes, length);
    digest_add(&payload->sha256, bytes, length);
    digest_add(&payload->checksum, bytes, length);
    return blob_append(payload->blob, bytes, length) || disk_failed(request);
}

// Chunk signatures are skipped, not verified.
static bool end_line(struct payload *payload, struct request *request)
{
    char *line = trimmed(&request->pool, payload->line, payload->line_length), *end;
    payload->line_length = 0;
    if (payload->framing == CHUNK_END) {
        payload->framing = CHUNK_SIZE;
        return !*line;
    }
    if (payload->framing == CHUNK_SIZE) {
        payload->chunk_left = strtoull(line, &end, 16);
        payload->framing = payload->chunk_left ? CHUNK_DATA : TRAILER;
        return end != line && (!*end || *end == ';');
    }
    const char *name = strsep(&line, ":");
    if (line)
        fields_add(&request->pool, &payload->trailers, name, line + strspn(line, " "));
    return line || !*name;
}

bool payload_add(struct payload *payload, struct request *request, const char *bytes, size_t length)
{
    if (payload->framing == UNFRAMED)
        return add_data(payload, request, bytes, length);
    for (const char *end = bytes + length; bytes < end;) {
        if (payload->framing == CHUNK_DATA) {
            size_t count = MIN(payload->chunk_left, (size_t)(end - bytes));
            if (!add_data(payload, request, bytes, count))
                return false;
            bytes += count;
            payload->chunk_left -= count;
            payload->framing = payload->chunk_left ? CHUNK_DATA : CHUNK_END;
            continue;
        }
        if (payload->line_length == sizeof payload->line)
            return badly_framed(request);
        payload->line[payload->line_length++] = *bytes;
        if (*bytes++ == '\n' && !end_line(payload, request))
            return badly_framed(request);
    }
    return true;
}

static bool check_framing(struct payload *payload, struct request *request)
{
    uint64_t declared;
    if (payload->framing == UNFRAMED)
        return true;
    if (payload->framing != TRAILER || !end_line(payload, request))
        return badly_framed(request);
    return (parse_decimal(request_header(request, "x-amz-decoded-content-length"), &declared) &&
            declared == payload->blob->size) ||
           reply_error(request, 400, "IncompleteBody", "The body's length is not x-amz-decoded-content-length.");
}

static bool check_sums(struct payload *payload, struct request *request, const struct sum *hash)
{
    struct pool *pool = &request->pool;
    const struct blob *blob = payload->blob;
    const char *content_md5 = request_header(request, "content-md5");
    if (content_md5 && !same(content_md5, sum_base64(pool, &blob->etag)))
        return reply_error(request, 400, "BadDigest", "Content-MD5 does not match the payload.");
    if (hash->algorithm && !same(request_header(request, "x-amz-content-sha256"), sum_hex(pool, hash)))
        return reply_error(request, 400, "XAmzContentSHA256Mismatch", "The hash does not match the payload.");
    if (!blob->checksum.algorithm)
        return true;
    const char *name = blob->checksum.algorithm->header, *given = request_header(request, name);
    return same(given ? given : fields_get(payload->trailers, name), sum_base64(pool, &blob->checksum)) ||
           reply_error(request, 400, "XAmzContentChecksumMismatch", "The checksum does not match the payload.");
}

bool payload_end(struct payload *payload, struct request *request)
{
    struct blob *blob = payload->blob;
    struct sum hash = digest_end(&payload->sha256);
    blob->checksum = digest_end(&payload->checksum);
    blob->etag = digest_end(&payload->md5);
    if (!blob->etag.algorithm) {
        blob->etag.algorithm = md5;
        RAND_bytes(blob->etag.bytes, (int)md5->size);
    }
    return check_framing(payload, request) && check_sums(payload, request, &hash) &&
           (blob_seal(blob) || disk_failed(request));
}

void payload_release(struct payload *payload)
{
    digest_end(&payload->md5);
    digest_end(&payload->sha256);
    digest_end(&payload->checksum);
    blob_release(payload->blob);
}
