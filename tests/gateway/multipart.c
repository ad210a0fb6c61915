// Multipart uploads. A completed object holds its parts' blobs, so nothing is copied.
#include <sys/param.h>
#include <utlist.h>

#include "tests/gateway/operations.h"
#include "tests/gateway/payload.h"
#include "tests/gateway/xml.h"

#define SMALLEST_PART (5 * MIB)
#define PAGE 1000

static struct upload *find_upload(struct operation *operation)
{
    struct request *request = operation->request;
    for (struct upload *upload = operation->bucket->uploads; upload; upload = upload->next)
        if (same(upload->id, request_parameter(request, "uploadId")) && same(upload->key, request->key))
            return upload;
    reply_error(request, 404, "NoSuchUpload", "The upload does not exist.");
    return NULL;
}

static void remove_upload(struct bucket *bucket, struct upload *upload)
{
    LL_DELETE(bucket->uploads, upload);
    for (size_t number = 1; number <= LAST_PART; number++)
        blob_release(upload->parts[number]);
    free(upload->parts);
    object_release(upload->object);
}

static void open_result(struct document *result, const char *root, const struct request *request)
{
    document_open(result, root);
    xml_text(result->out, "Bucket", request->bucket);
    xml_text(result->out, "Key", request->key);
}

static bool choose_checksum(struct request *request, struct object *object)
{
    const char *name = request_header(request, "x-amz-checksum-algorithm");
    const char *type = request_header(request, "x-amz-checksum-type");
    if (!payload_checksums_count(request) || (!name && !type))
        return true;
    const struct algorithm *algorithm = object->algorithm = algorithm_called(name);
    object->composite = type ? !same(type, "FULL_OBJECT") : algorithm != crc64nvme;
    if (!algorithm || (object->composite ? algorithm == crc64nvme : algorithm->hash != NULL))
        return reply_error(request, 400, "InvalidRequest", "The checksum's algorithm and type do not go together.");
    return true;
}

void create_upload(struct operation *operation)
{
    struct request *request = operation->request;
    struct object *object = object_new(request->headers);
    if (!choose_checksum(request, object)) {
        object_release(object);
        return;
    }
    struct upload *upload = pool_alloc(&object->pool, sizeof *upload);
    *upload = (struct upload){random_id(&object->pool), pool_format(&object->pool, "%s", request->key), object,
                              .parts = must(calloc(LAST_PART + 1, sizeof *upload->parts))};
    LL_APPEND(operation->bucket->uploads, upload);

    struct document result;
    open_result(&result, "InitiateMultipartUploadResult", request);
    xml_text(result.out, "UploadId", upload->id);
    document_reply(&result, request);
    reply_header(request, "x-amz-checksum-algorithm", object->algorithm ? object->algorithm->name : NULL);
    reply_header(request, "x-amz-checksum-type", checksum_type(object));
}

static const char *etag_of(struct pool *pool, const struct blob *part)
{
    return pool_format(pool, "\"%s\"", sum_hex(pool, &part->etag));
}

void upload_part(struct operation *operation)
{
    struct request *request = operation->request;
    struct blob *part = operation->body;
    uint64_t number = request_number(request, "partNumber", 0);
    const struct upload *upload = find_upload(operation);
    if (!upload)
        return;
    if (number < 1 || number > LAST_PART) {
        reply_error(request, 400, "InvalidArgument", "A part's number lies between 1 and 10000.");
    } else if (upload->object->algorithm && upload->object->algorithm != part->checksum.algorithm) {
        reply_error(request, 400, "InvalidRequest", "The part lacks the checksum that its upload declared.");
    } else {
        blob_release(upload->parts[number]);
        upload->parts[number] = blob_hold(part);
        reply_empty(request, 200);
        reply_header(request, "ETag", etag_of(&request->pool, part));
        if (part->checksum.algorithm)
            reply_header(request, part->checksum.algorithm->header, sum_base64(&request->pool, &part->checksum));
    }
}

// `said` is what one <Part> holds.
static bool describes(struct pool *pool, struct field *said, const struct blob *part, const struct object *object)
{
    const char *etag = fields_get(said, "ETag");
    if (!part || !etag || !same(*etag == '"' ? etag : pool_format(pool, "\"%s\"", etag), etag_of(pool, part)))
        return false;
    const char *checksum = object->algorithm ? fields_get(said, object->algorithm->element) : NULL;
    return checksum ? same(checksum, sum_base64(pool, &part->checksum)) : !object->composite;
}

static bool gather_parts(struct operation *operation, const struct upload *upload, struct object *object)
{
    struct request *request = operation->request;
    struct field *said = NULL;
    uint64_t previous = 0, number;
    for (const struct field *element = body_elements(operation); element; element = element->next) {
        if (!same(element->name, "Part")) {
            fields_add(&request->pool, &said, element->name, element->value);
            continue;
        }
        if (!parse_decimal(fields_get(said, "PartNumber"), &number) || number > LAST_PART ||
            !describes(&request->pool, said, upload->parts[number], object))
            return reply_error(request, 400, "InvalidPart", "A part is missing, or its ETag or checksum is wrong.");
        if (number <= previous)
            return reply_error(request, 400, "InvalidPartOrder", "The parts are not in ascending order.");
        if (previous && upload->parts[previous]->size < SMALLEST_PART)
            return reply_error(request, 400, "EntityTooSmall", "Only the last part may be smaller than 5 MiB.");
        object_add_blob(object, upload->parts[number]);
        previous = number;
        said = NULL;
    }
    return previous || reply_error(request, 400, "MalformedXML", "The body names no part.");
}

static void sum_parts(struct object *object)
{
    struct digest etags, checksums;
    struct sum whole = {.algorithm = object->algorithm};
    digest_start(&etags, md5);
    digest_start(&checksums, object->algorithm);
    for (size_t i = 0; i < object->blob_count; i++) {
        const struct blob *part = object->blobs[i];
        digest_add(&etags, part->etag.bytes, md5->size);
        if (object->algorithm && object->composite)
            digest_add(&checksums, part->checksum.bytes, object->algorithm->size);
        else if (object->algorithm)
            sum_append_crc(&whole, &part->checksum, part->size);
    }
    struct pool *pool = &object->pool;
    struct sum etag = digest_end(&etags), composite = digest_end(&checksums);
    object->etag = pool_format(pool, "\"%s-%zu\"", sum_hex(pool, &etag), object->blob_count);
    object->checksum = object->composite ? pool_format(pool, "%s-%zu", sum_base64(pool, &composite), object->blob_count)
                                         : sum_base64(pool, &whole);
}

static bool check_whole(struct request *request, const struct object *object)
{
    uint64_t size;
    if (parse_decimal(request_header(request, "x-amz-mp-object-size"), &size) && size != object->size)
        return reply_error(request, 400, "InvalidRequest", "x-amz-mp-object-size is not the sum of the parts.");
    const char *given = object->algorithm ? request_header(request, object->algorithm->header) : NULL;
    if (given && !same(given, object->checksum) &&
        !same(given, pool_copy(&request->pool, object->checksum, strcspn(object->checksum, "-"))))
        return reply_error(request, 400, "XAmzContentChecksumMismatch", "The checksum does not match the object.");
    return true;
}

static void reply_completed(struct request *request, const struct object *object)
{
    struct document result;
    open_result(&result, "CompleteMultipartUploadResult", request);
    xml_text(result.out, "ETag", object->etag);
    if (object->algorithm)
        xml_text(result.out, object->algorithm->element, object->checksum);
    xml_text(result.out, "ChecksumType", checksum_type(object));
    document_reply(&result, request);
    reply_header(request, "x-amz-version-id", object->version);
}

void complete_upload(struct operation *operation)
{
    struct upload *upload = find_upload(operation);
    if (!upload || !may_write(operation))
        return;
    struct object *object = object_new(upload->object->metadata);
    object->algorithm = upload->object->algorithm;
    object->composite = upload->object->composite;
    if (gather_parts(operation, upload, object)) {
        sum_parts(object);
        if (check_whole(operation->request, object)) {
            commit(operation, object);
            remove_upload(operation->bucket, upload);
            reply_completed(operation->request, object);
        }
    }
    object_release(object);
}

void abort_upload(struct operation *operation)
{
    struct upload *upload = find_upload(operation);
    if (!upload)
        return;
    remove_upload(operation->bucket, upload);
    reply_empty(operation->request, 204);
}

static void print_part(FILE *out, struct pool *pool, const struct upload *upload, uint64_t number)
{
    const struct blob *part = upload->parts[number];
    fputs("<Part>", out);
    xml_number(out, "PartNumber", number);
    xml_text(out, "LastModified", format_time(pool, XML_DATE, upload->object->modified));
    xml_text(out, "ETag", etag_of(pool, part));
    xml_number(out, "Size", part->size);
    if (part->checksum.algorithm)
        xml_text(out, part->checksum.algorithm->element, sum_base64(pool, &part->checksum));
    fputs("</Part>", out);
}

void list_parts(struct operation *operation)
{
    struct request *request = operation->request;
    const struct upload *upload = find_upload(operation);
    if (!upload)
        return;
    uint64_t marker = MIN(request_number(request, "part-number-marker", 0), LAST_PART);
    uint64_t room = MIN(request_number(request, "max-parts", PAGE), PAGE);
    struct document result;
    open_result(&result, "ListPartsResult", request);
    xml_text(result.out, "UploadId", upload->id);
    xml_number(result.out, "PartNumberMarker", marker);
    xml_number(result.out, "MaxParts", room);
    uint64_t number = marker + 1;
    for (; number <= LAST_PART && (room || !upload->parts[number]); number++) {
        if (upload->parts[number]) {
            print_part(result.out, &request->pool, upload, number);
            marker = number;
            room--;
        }
    }
    xml_number(result.out, "NextPartNumberMarker", marker);
    xml_text(result.out, "IsTruncated", number <= LAST_PART ? "true" : "false");
    document_reply(&result, request);
}

void list_uploads(struct operation *operation)
{
    struct request *request = operation->request;
    const char *prefix = request_parameter(request, "prefix");
    struct document result;
    document_open(&result, "ListMultipartUploadsResult");
    xml_text(result.out, "Bucket", request->bucket);
    xml_text(result.out, "IsTruncated", "false");
    for (const struct upload *upload = operation->bucket->uploads; upload; upload = upload->next) {
        if (prefix && strncmp(upload->key, prefix, strlen(prefix)) != 0)
            continue;
        fputs("<Upload>", result.out);
        xml_text(result.out, "Key", upload->key);
        xml_text(result.out, "UploadId", upload->id);
        xml_text(result.out, "Initiated", format_time(&request->pool, XML_DATE, upload->object->modified));
        fputs("</Upload>", result.out);
    }
    document_reply(&result, request);
}
