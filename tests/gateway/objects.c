// Reading, writing and deleting whole objects.
#include <inttypes.h>
#include <sys/param.h>

#include "tests/gateway/operations.h"
#include "tests/gateway/xml.h"

#define DOCUMENT_LIMIT (8 * MIB)

enum range { WHOLE, PARTIAL, UNSATISFIABLE };

bool is_versioned(const struct operation *operation)
{
    return operation->bucket->versioned || operation->request->hits.of[FAULT_VERSIONED];
}

struct field *body_elements(struct operation *operation)
{
    const struct blob *body = operation->body;
    struct field *elements =
        body->size > DOCUMENT_LIMIT ? NULL : xml_elements(&operation->request->pool, body->bytes, body->size);
    if (!elements)
        reply_error(operation->request, 400, "MalformedXML", "The body is not the XML that this call takes.");
    return elements;
}

static struct object *find_live(struct bucket *bucket, const char *key, const char *version)
{
    struct object *object = bucket ? store_find(bucket, key, version) : NULL;
    return object && object->etag ? object : NULL;
}

static bool no_such_key(struct request *request, const char *version)
{
    return reply_error(request, 404, version ? "NoSuchVersion" : "NoSuchKey", "The object does not exist.");
}

static bool precondition_failed(struct request *request)
{
    return reply_error(request, 412, "PreconditionFailed", "A condition of the request does not hold.");
}

// By strong comparison, with or without the quotes.
static bool etag_in(struct pool *pool, const struct object *object, const char *list)
{
    char *rest = pool_format(pool, "%s", list);
    for (const char *tag; (tag = strtok_r(rest, ", ", &rest));)
        if (same(tag, "*") || same(*tag == '"' ? tag : pool_format(pool, "\"%s\"", tag), object->etag))
            return true;
    return false;
}

bool may_write(struct operation *operation)
{
    struct request *request = operation->request;
    const struct object *present = find_live(operation->bucket, request->key, NULL);
    const char *match = request_header(request, "if-match"), *none = request_header(request, "if-none-match");
    if (!present)
        return !match || no_such_key(request, NULL);
    if ((match && !etag_in(&request->pool, present, match)) || (none && etag_in(&request->pool, present, none)))
        return precondition_failed(request);
    return true;
}

static bool may_read(struct request *request, const struct object *object)
{
    const char *match = request_header(request, "if-match");
    time_t since;
    if (match
            ? !etag_in(&request->pool, object, match)
            : parse_time(request_header(request, "if-unmodified-since"), HTTP_DATE, &since) && object->modified > since)
        return precondition_failed(request);
    return true;
}

static bool is_unchanged(struct request *request, const struct object *object)
{
    const char *none = request_header(request, "if-none-match");
    time_t since;
    if (none)
        return etag_in(&request->pool, object, none);
    return parse_time(request_header(request, "if-modified-since"), HTTP_DATE, &since) && object->modified <= since;
}

// A range that cannot be read, several ranges, or a stale If-Range all ask for the whole object.
static enum range choose_range(struct request *request, const struct object *object, uint64_t *start, uint64_t *end)
{
    const char *header = request_header(request, "range"), *condition = request_header(request, "if-range");
    if (!starts_with(header, "bytes=") || (condition && !etag_in(&request->pool, object, condition)))
        return WHOLE;
    char *last_text = pool_format(&request->pool, "%s", header + strlen("bytes="));
    const char *first_text = strsep(&last_text, "-");
    uint64_t first = 0, last = UINT64_MAX;
    if (!last_text || (*first_text && !parse_decimal(first_text, &first)) ||
        ((*last_text || !*first_text) && !parse_decimal(last_text, &last)) || last < first)
        return WHOLE;
    *start = *first_text ? first : object->size - MIN(last, object->size);
    *end = *first_text && last < object->size ? last + 1 : object->size;
    return *start < *end ? PARTIAL : UNSATISFIABLE;
}

static enum range choose_part(const struct object *object, uint64_t number, uint64_t *start, uint64_t *end)
{
    if (number < 1 || number > object->blob_count)
        return UNSATISFIABLE;
    for (size_t i = 0; i < number - 1; i++)
        *start += object->blobs[i]->size;
    *end = *start + object->blobs[number - 1]->size;
    return *start < *end ? PARTIAL : WHOLE;
}

static const struct blob *current_blob(struct reading *reading)
{
    while (reading->offset >= reading->object->blobs[reading->blob]->size)
        reading->offset -= reading->object->blobs[reading->blob++]->size;
    return reading->object->blobs[reading->blob];
}

static ssize_t next_bytes(struct stream *stream, size_t most, const char **bytes)
{
    struct reading *reading = (struct reading *)stream;
    if (!reading->left)
        return 0;
    const struct blob *blob = current_blob(reading);
    size_t length = MIN(MIN(most, reading->left), blob->size - reading->offset);
    *bytes = blob->bytes + reading->offset;
    reading->offset += length;
    reading->left -= length;
    return (ssize_t)length;
}

static void reply_bytes(struct operation *operation, struct object *object, uint64_t start, uint64_t length)
{
    struct reading *reading = &operation->reading;
    *reading = (struct reading){{next_bytes, .file = -1}, object_hold(object), .offset = start, .left = length};
    const struct blob *blob = length ? current_blob(reading) : NULL;
    if (blob && length <= blob->size - reading->offset) {
        reading->stream.file = blob->file;
        reading->stream.file_offset = reading->offset;
    }
    operation->request->reply.stream = &reading->stream;
    operation->request->reply.length = length;
}

const char *checksum_type(const struct object *object)
{
    return !object->algorithm ? NULL : object->composite ? "COMPOSITE" : "FULL_OBJECT";
}

void reply_checksum(struct request *request, const struct object *object)
{
    if (object->algorithm)
        reply_header(request, object->algorithm->header, object->checksum);
    reply_header(request, "x-amz-checksum-type", checksum_type(object));
}

static void reply_metadata(struct request *request, const struct object *object)
{
    for (const struct field *field = object->metadata; field; field = field->next)
        reply_header(request, field->name, field->value);
    for (const struct field *parameter = request->query; parameter; parameter = parameter->next) {
        if (!starts_with(parameter->name, "response-"))
            continue;
        const char *name = parameter->name + strlen("response-");
        struct field *stored = fields_find(request->reply.headers, name);
        if (stored)
            stored->value = parameter->value;
        else
            reply_header(request, name, parameter->value);
    }
}

static void reply_identity(struct request *request, unsigned status, const struct object *object)
{
    reply_empty(request, status);
    reply_header(request, "Last-Modified", format_time(&request->pool, HTTP_DATE, object->modified));
    reply_header(request, "ETag", object->etag);
    reply_header(request, "x-amz-version-id", object->version);
}

static void reply_object(struct operation *operation, struct object *object)
{
    struct request *request = operation->request;
    uint64_t start = 0, end = object->size;
    enum range range = request_parameter(request, "partNumber")
                           ? choose_part(object, request_number(request, "partNumber", 0), &start, &end)
                           : choose_range(request, object, &start, &end);
    if (range == UNSATISFIABLE) {
        reply_error(request, 416, "InvalidRange", "The range lies outside the object.");
        return;
    }
    reply_identity(request, range == PARTIAL ? 206 : 200, object);
    reply_header(request, "Accept-Ranges", "bytes");
    if (range == PARTIAL)
        reply_header(
            request, "Content-Range",
            pool_format(&request->pool, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, start, end - 1, object->size));
    else if (starts_with(request_header(request, "x-amz-checksum-mode"), "ENABLED"))
        reply_checksum(request, object);
    reply_metadata(request, object);
    reply_bytes(operation, object, start, end - start);
}

void get_object(struct operation *operation)
{
    struct request *request = operation->request;
    const char *version = request_parameter(request, "versionId");
    struct object *object = find_live(operation->bucket, request->key, version);
    if (!object)
        no_such_key(request, version);
    else if (!may_read(request, object))
        return;
    else if (is_unchanged(request, object))
        reply_identity(request, 304, object);
    else
        reply_object(operation, object);
}

void commit(struct operation *operation, struct object *object)
{
    const char *key = operation->request->key;
    struct object *present = store_find(operation->bucket, key, NULL);
    operation->replaced = present ? object_hold(present) : NULL;
    store_add(operation->bucket, key, object, is_versioned(operation));
}

void put_object(struct operation *operation)
{
    struct request *request = operation->request;
    if (!may_write(operation))
        return;
    struct object *object = object_new(request->headers);
    object_add_blob(object, operation->body);
    object->etag = pool_format(&object->pool, "\"%s\"", sum_hex(&request->pool, &operation->body->etag));
    object->algorithm = operation->body->checksum.algorithm;
    object->checksum = sum_base64(&object->pool, &operation->body->checksum);
    commit(operation, object);
    reply_empty(request, 200);
    reply_header(request, "ETag", object->etag);
    reply_header(request, "x-amz-version-id", object->version);
    reply_checksum(request, object);
    object_release(object);
}

void copy_object(struct operation *operation)
{
    struct request *request = operation->request;
    const char *name = request_header(request, "x-amz-copy-source"), *version = strstr(name, "?versionId=");
    name += *name == '/';
    char *key = percent_decode(&request->pool, name, strcspn(name, "?"), false);
    struct bucket *bucket = bucket_find(strsep(&key, "/"));
    const struct object *source = key ? find_live(bucket, key, version ? strchr(version, '=') + 1 : NULL) : NULL;
    if (!source) {
        no_such_key(request, version);
        return;
    }
    bool replace = same(request_header(request, "x-amz-metadata-directive"), "REPLACE");
    struct object *object = object_new(replace ? request->headers : source->metadata);
    for (size_t i = 0; i < source->blob_count; i++)
        object_add_blob(object, source->blobs[i]);
    object->etag = pool_format(&object->pool, "%s", source->etag);
    commit(operation, object);

    struct document result;
    document_open(&result, "CopyObjectResult");
    xml_text(result.out, "LastModified", format_time(&request->pool, XML_DATE, object->modified));
    xml_text(result.out, "ETag", object->etag);
    document_reply(&result, request);
    reply_header(request, "x-amz-version-id", object->version);
    object_release(object);
}

static void delete_key(struct operation *operation, const char *key, const char *version)
{
    if (version || !is_versioned(operation)) {
        store_remove(operation->bucket, key, version);
    } else {
        struct object *marker = object_new(NULL);
        store_add(operation->bucket, key, marker, true);
        object_release(marker);
    }
}

void delete_object(struct operation *operation)
{
    delete_key(operation, operation->request->key, request_parameter(operation->request, "versionId"));
    reply_empty(operation->request, 204);
}

void delete_objects(struct operation *operation)
{
    const struct field *element = body_elements(operation);
    if (!element)
        return;
    struct document result;
    document_open(&result, "DeleteResult");
    for (const char *key = NULL, *version = NULL; element; element = element->next) {
        key = same(element->name, "Key") ? element->value : key;
        version = same(element->name, "VersionId") ? element->value : version;
        if (!same(element->name, "Object") || !key)
            continue;
        delete_key(operation, key, version);
        fputs("<Deleted>", result.out);
        xml_text(result.out, "Key", key);
        fputs("</Deleted>", result.out);
        key = version = NULL;
    }
    document_reply(&result, operation->request);
}
