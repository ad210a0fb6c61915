// The index of buckets, objects and uploads. It lives in memory, and its user holds one lock around every call.
#pragma once

#include <uthash.h>

#include "tests/gateway/blob.h"
#include "tests/gateway/request.h"

// One version. It does not change once stored, so whoever holds it may read it without the lock.
struct object {
    atomic_uint references;
    struct pool pool;
    const char *version; // NULL outside a versioned bucket
    const char *etag;    // NULL for a delete marker
    time_t modified;
    uint64_t size;
    struct field *metadata;
    const struct algorithm *algorithm;
    const char *checksum;
    bool composite;
    struct blob **blobs;
    size_t blob_count;
    struct object *next; // the version before
};

struct entry {
    char *key;
    struct object *versions;
    UT_hash_handle hh;
};

#define LAST_PART 10000

struct upload {
    const char *id, *key;
    struct object *object; // what it will become; its pool holds the upload
    struct blob **parts;   // by number
    struct upload *next;
};

struct bucket {
    char *name;
    bool versioned;
    struct entry *entries;
    struct upload *uploads;
    struct bucket *next;
};
extern struct bucket *buckets;

struct bucket *bucket_find(const char *name);
void bucket_add(const char *name);
void bucket_remove(struct bucket *bucket); // an empty one

const char *random_id(struct pool *pool);
struct object *object_new(struct field *headers); // keeps those that are metadata
void object_add_blob(struct object *object, struct blob *blob);
struct object *object_hold(struct object *object);
void object_release(struct object *object); // takes NULL

struct object *store_find(struct bucket *bucket, const char *key, const char *version);        // may be a delete marker
void store_add(struct bucket *bucket, const char *key, struct object *object, bool versioned); // holds it
void store_remove(struct bucket *bucket, const char *key, const char *version);
