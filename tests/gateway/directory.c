#include "tests/gateway/directory.h"

#include <pthread.h>

#include "tests/gateway/operations.h"
#include "tests/gateway/payload.h"
#include "tests/gateway/xml.h"

#define LISTING_PARAMETERS                                                                                            \
    "continuation-token delimiter encoding-type fetch-owner key-marker list-type marker max-keys prefix start-after " \
    "versions x-id"

struct state {
    struct payload payload;
    struct operation operation;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void not_implemented(struct operation *operation)
{
    reply_error(operation->request, 501, "NotImplemented", "The gateway's own store does not have this call.");
}

static void reply_value(struct request *request, const char *root, const char *name, const char *value)
{
    struct document document;
    document_open(&document, root);
    xml_text(document.out, name, value);
    document_reply(&document, request);
}

static bool is_listing(const struct request *request)
{
    for (const struct field *parameter = request->query; parameter; parameter = parameter->next)
        if (!word_in(parameter->name, LISTING_PARAMETERS, ' ') && !starts_with(parameter->name, "x-amz-"))
            return false;
    return true;
}

static void get_bucket(struct operation *operation)
{
    struct request *request = operation->request;
    if (request_parameter(request, "uploads"))
        list_uploads(operation);
    else if (request_parameter(request, "location"))
        reply_value(request, "LocationConstraint", NULL, NULL);
    else if (request_parameter(request, "versioning"))
        reply_value(request, "VersioningConfiguration", "Status", is_versioned(operation) ? "Enabled" : NULL);
    else
        (is_listing(request) ? list_objects : not_implemented)(operation);
}

static void set_versioning(struct operation *operation)
{
    struct field *elements = body_elements(operation);
    if (!elements)
        return;
    operation->bucket->versioned = same(fields_get(elements, "Status"), "Enabled");
    reply_empty(operation->request, 200);
}

static void delete_bucket(struct operation *operation)
{
    if (operation->bucket->entries || operation->bucket->uploads) {
        reply_error(operation->request, 409, "BucketNotEmpty", "The bucket holds objects or uploads.");
    } else {
        bucket_remove(operation->bucket);
        reply_empty(operation->request, 204);
    }
}

static void serve_bucket(struct operation *operation)
{
    struct request *request = operation->request;
    if (same(request->method, "HEAD"))
        reply_empty(request, 200);
    else if (same(request->method, "GET"))
        get_bucket(operation);
    else if (same(request->method, "PUT") && request_parameter(request, "versioning"))
        set_versioning(operation);
    else if (same(request->method, "PUT") && !request->query)
        reply_error(request, 409, "BucketAlreadyOwnedByYou", "The bucket exists.");
    else if (same(request->method, "POST") && request_parameter(request, "delete"))
        delete_objects(operation);
    else
        (same(request->method, "DELETE") && !request->query ? delete_bucket : not_implemented)(operation);
}

static bool find_bucket(struct operation *operation)
{
    operation->bucket = bucket_find(operation->request->bucket);
    return operation->bucket || reply_error(operation->request, 404, "NoSuchBucket", "The bucket does not exist.");
}

static void serve(struct operation *operation)
{
    static void (*const handlers[OP_COUNT])(struct operation *) = {
        [OP_OTHER] = not_implemented, [OP_GET] = get_object,        [OP_HEAD] = get_object,
        [OP_PUT] = put_object,        [OP_COPY] = copy_object,      [OP_DELETE] = delete_object,
        [OP_CREATE] = create_upload,  [OP_PART] = upload_part,      [OP_COMPLETE] = complete_upload,
        [OP_ABORT] = abort_upload,    [OP_LIST_PARTS] = list_parts,
    };
    struct request *request = operation->request;
    if (!*request->bucket) {
        list_buckets(request);
    } else if (!*request->key && same(request->method, "PUT") && !request->query && !bucket_find(request->bucket)) {
        bucket_add(request->bucket);
        reply_empty(request, 200);
    } else if (find_bucket(operation)) {
        (*request->key ? handlers[request->op] : serve_bucket)(operation);
    }
}

static void begin(struct request *request)
{
    struct state *state = request->backend_state = pool_alloc(&request->pool, sizeof *state);
    state->operation.request = request;
    if (request->op == OP_PUT) { // refuse before the body comes, as real servers do
        pthread_mutex_lock(&lock);
        bool welcome = find_bucket(&state->operation) && may_write(&state->operation);
        pthread_mutex_unlock(&lock);
        if (!welcome)
            return;
    }
    payload_start(&state->payload, request);
}

static void write_body(struct request *request, const char *bytes, size_t length)
{
    struct state *state = request->backend_state;
    payload_add(&state->payload, request, bytes, length);
}

static void finish(struct request *request)
{
    struct state *state = request->backend_state;
    if (!payload_end(&state->payload, request))
        return;
    state->operation.body = state->payload.blob;
    pthread_mutex_lock(&lock);
    serve(&state->operation);
    pthread_mutex_unlock(&lock);
}

static void release(struct request *request)
{
    struct state *state = request->backend_state;
    payload_release(&state->payload);
    object_release(state->operation.reading.object);
    object_release(state->operation.replaced);
}

const struct backend directory_backend = {begin, write_body, finish, release};
