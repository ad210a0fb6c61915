#include "tests/gateway/request.h"

#include <stdlib.h>
#include <string.h>

#include "tests/gateway/xml.h"

// Parameters that turn a request for an object into a request about it.
#define SUBRESOURCES "acl attributes legal-hold restore retention select tagging torrent"

const struct backend *backend;

struct request *request_new(const char *target)
{
    struct request *request = must(calloc(1, sizeof *request));
    request->target = pool_copy(&request->pool, target, strlen(target));
    return request;
}

void request_free(struct request *request)
{
    if (request->backend_state)
        backend->release(request);
    pool_free(&request->pool);
    free(request);
}

const char *request_header(const struct request *request, const char *name)
{
    return fields_get(request->headers, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
    return fields_get(request->query, name);
}

uint64_t request_number(const struct request *request, const char *parameter, uint64_t otherwise)
{
    uint64_t number;
    return parse_decimal(request_parameter(request, parameter), &number) ? number : otherwise;
}

static void parse_query(struct request *request, const char *text)
{
    struct pool *pool = &request->pool;
    while (*text) {
        size_t length = strcspn(text, "&"), name_length = strcspn(text, "&=");
        size_t value_start = name_length + (name_length < length);
        if (length)
            fields_add(pool, &request->query, percent_decode(pool, text, name_length, true),
                       percent_decode(pool, text + value_start, length - value_start, true));
        text += length + (text[length] == '&');
    }
}

// BUCKET.localhost, and lab.ANYTHING for tests that resolve a name of their own.
static bool names_bucket(const char *host)
{
    return host && (starts_with(host, "lab.") || (strcasestr(host, ".localhost") && !starts_with(host, "s3.")));
}

static void locate(struct request *request)
{
    const char *host = request_header(request, "host");
    const char *path = request->path + (request->path[0] == '/');
    if (names_bucket(host)) {
        request->bucket = pool_copy(&request->pool, host, strcspn(host, "."));
        request->key = path;
    } else {
        size_t length = strcspn(path, "/");
        request->bucket = pool_copy(&request->pool, path, length);
        request->key = path + length + (path[length] == '/');
    }
}

static enum op classify(const struct request *request)
{
    bool in_upload = request_parameter(request, "uploadId");
    if (!*request->key)
        return OP_OTHER;
    for (const struct field *parameter = request->query; parameter; parameter = parameter->next)
        if (word_in(parameter->name, SUBRESOURCES, ' '))
            return OP_OTHER;
    if (same(request->method, "GET"))
        return in_upload ? OP_LIST_PARTS : OP_GET;
    if (same(request->method, "HEAD"))
        return OP_HEAD;
    if (same(request->method, "PUT") && request_header(request, "x-amz-copy-source"))
        return in_upload ? OP_OTHER : OP_COPY;
    if (same(request->method, "PUT"))
        return in_upload ? OP_PART : OP_PUT;
    if (same(request->method, "DELETE"))
        return in_upload ? OP_ABORT : OP_DELETE;
    if (same(request->method, "POST") && in_upload)
        return OP_COMPLETE;
    return same(request->method, "POST") && request_parameter(request, "uploads") ? OP_CREATE : OP_OTHER;
}

void request_parse(struct request *request)
{
    size_t path_length = strcspn(request->target, "?");
    request->path = percent_decode(&request->pool, request->target, path_length, false);
    if (request->target[path_length])
        parse_query(request, request->target + path_length + 1);
    locate(request);
    request->op = classify(request);
    if (request_header(request, "transfer-encoding"))
        request->length = UNKNOWN_LENGTH;
    else
        parse_decimal(request_header(request, "content-length"), &request->length);
}

void reply_empty(struct request *request, unsigned status)
{
    request->reply = (struct reply){.status = status};
}

void reply_text(struct request *request, unsigned status, const char *type, const char *text)
{
    reply_empty(request, status);
    reply_header(request, "Content-Type", type);
    request->reply.length = strlen(text);
    request->reply.text = pool_copy(&request->pool, text, request->reply.length);
}

bool reply_error(struct request *request, unsigned status, const char *code, const char *message)
{
    struct document error;
    document_open(&error, "Error");
    xml_text(error.out, "Code", code);
    xml_text(error.out, "Message", message);
    document_reply(&error, request);
    request->reply.status = status;
    return false;
}

void reply_header(struct request *request, const char *name, const char *value)
{
    if (value)
        fields_add(&request->pool, &request->reply.headers, name, value);
}

bool reply_succeeded(const struct request *request)
{
    return request->reply.status / 100 == 2;
}

ssize_t reply_read(struct request *request, char *buffer, size_t length)
{
    struct stream *stream = request->reply.stream;
    size_t filled = 0;
    while (filled < length) {
        const char *bytes;
        ssize_t count = stream->next(stream, length - filled, &bytes);
        if (count < 0)
            return -1;
        if (count == 0)
            break;
        memcpy(buffer + filled, bytes, count);
        filled += count;
    }
    return (ssize_t)filled;
}

void document_open(struct document *document, const char *root)
{
    document->root = root;
    document->out = must(open_memstream(&document->text, &document->length));
    fprintf(document->out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<%s%s>", root,
            same(root, "Error") ? "" : " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"");
}

void document_reply(struct document *document, struct request *request)
{
    fprintf(document->out, "</%s>", document->root);
    fclose(document->out);
    reply_text(request, 200, "application/xml", document->text);
    free(document->text);
}
