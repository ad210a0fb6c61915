// The S3 calls of the directory back end. Each runs under the store's lock, once the body is in, and sets the reply.
#pragma once

#include "tests/gateway/store.h"

// A range of an object, as the body of a reply.
struct reading {
    struct stream stream; // first, so that a stream is its reading
    struct object *object;
    size_t blob;
    uint64_t offset, left;
};

struct operation {
    struct request *request;
    struct bucket *bucket;
    struct blob *body;
    struct reading reading;
    struct object *replaced; // released after the lock, since freeing a large file takes a while
};

bool is_versioned(const struct operation *operation);
struct field *body_elements(struct operation *operation); // NULL, with an error reply, unless the body is XML
bool may_write(struct operation *operation);              // If-Match and If-None-Match; false with an error reply
void commit(struct operation *operation, struct object *object);
void reply_checksum(struct request *request, const struct object *object);
const char *checksum_type(const struct object *object);

void get_object(struct operation *operation);
void put_object(struct operation *operation);
void copy_object(struct operation *operation);
void delete_object(struct operation *operation);
void delete_objects(struct operation *operation);

void create_upload(struct operation *operation);
void upload_part(struct operation *operation);
void complete_upload(struct operation *operation);
void abort_upload(struct operation *operation);
void list_parts(struct operation *operation);
void list_uploads(struct operation *operation);

void list_buckets(struct request *request);
void list_objects(struct operation *operation); // or their versions
