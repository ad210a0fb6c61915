#include "tests/gateway/store.h"

#include <ctype.h>
#include <openssl/rand.h>
#include <utlist.h>

#define METADATA                                                                                            \
    "cache-control content-disposition content-language content-type expires x-amz-server-side-encryption " \
    "x-amz-storage-class x-amz-website-redirect-location"

struct bucket *buckets;

struct bucket *bucket_find(const char *name)
{
    struct bucket *bucket = buckets;
    while (bucket && !same(bucket->name, name))
        bucket = bucket->next;
    return bucket;
}

void bucket_add(const char *name)
{
    struct bucket *bucket = must(calloc(1, sizeof *bucket));
    bucket->name = must(strdup(name));
    LL_APPEND(buckets, bucket);
}

void bucket_remove(struct bucket *bucket)
{
    LL_DELETE(buckets, bucket);
    free(bucket->name);
    free(bucket);
}

const char *random_id(struct pool *pool)
{
    uint8_t bytes[16];
    RAND_bytes(bytes, sizeof bytes);
    return to_hex(pool, bytes, sizeof bytes);
}

// aws-chunked is how the object travelled, not what it is.
static void keep_encoding(struct object *object, const char *encodings)
{
    char *rest = pool_format(&object->pool, "%s", encodings);
    const char *kept = NULL;
    for (const char *word; (word = strtok_r(rest, ", ", &rest));)
        if (!same(word, "aws-chunked"))
            kept = kept ? pool_format(&object->pool, "%s,%s", kept, word) : word;
    if (kept)
        fields_add(&object->pool, &object->metadata, "Content-Encoding", kept);
}

// As S3 spells them: content-type as Content-Type, and x-amz-* in lower case.
static const char *spelling(struct pool *pool, const char *name)
{
    char *spelt = pool_format(pool, "%s", name);
    for (char *c = spelt; *c; c++) {
        bool capital = !starts_with(name, "x-amz-") && (c == spelt || c[-1] == '-');
        *c = (char)(capital ? toupper((unsigned char)*c) : tolower((unsigned char)*c));
    }
    return spelt;
}

static int by_name(const struct field *a, const struct field *b)
{
    return strcmp(a->name, b->name);
}

struct object *object_new(struct field *headers)
{
    struct object *object = must(calloc(1, sizeof *object));
    object->references = 1;
    object->modified = time(NULL);
    for (const struct field *header = headers; header; header = header->next) {
        if (word_in(header->name, METADATA, ' ') || starts_with(header->name, "x-amz-meta-") ||
            starts_with(header->name, "x-amz-object-lock-"))
            fields_add(&object->pool, &object->metadata, spelling(&object->pool, header->name), header->value);
        else if (strcasecmp(header->name, "content-encoding") == 0)
            keep_encoding(object, header->value);
    }
    if (!fields_get(headers, "content-type"))
        fields_add(&object->pool, &object->metadata, "Content-Type", "binary/octet-stream");
    LL_SORT(object->metadata, by_name);
    return object;
}

void object_add_blob(struct object *object, struct blob *blob)
{
    object->blobs = must(reallocarray(object->blobs, object->blob_count + 1, sizeof *object->blobs));
    object->blobs[object->blob_count++] = blob_hold(blob);
    object->size += blob->size;
}

struct object *object_hold(struct object *object)
{
    object->references++;
    return object;
}

void object_release(struct object *object)
{
    if (!object || --object->references)
        return;
    for (size_t i = 0; i < object->blob_count; i++)
        blob_release(object->blobs[i]);
    free(object->blobs);
    pool_free(&object->pool);
    free(object);
}

static struct entry *find_entry(struct bucket *bucket, const char *key)
{
    struct entry *entry;
    HASH_FIND_STR(bucket->entries, key, entry);
    return entry;
}

struct object *store_find(struct bucket *bucket, const char *key, const char *version)
{
    const struct entry *entry = find_entry(bucket, key);
    struct object *object = entry ? entry->versions : NULL;
    while (object && version && !same(version, object->version ? object->version : "null"))
        object = object->next;
    return object;
}

void store_remove(struct bucket *bucket, const char *key, const char *version)
{
    struct entry *entry = find_entry(bucket, key);
    struct object *object = store_find(bucket, key, version);
    if (!entry || !object)
        return;
    LL_DELETE(entry->versions, object);
    object_release(object);
    if (!entry->versions) {
        HASH_DEL(bucket->entries, entry);
        free(entry->key);
        free(entry);
    }
}

void store_add(struct bucket *bucket, const char *key, struct object *object, bool versioned)
{
    if (versioned)
        object->version = random_id(&object->pool);
    else
        store_remove(bucket, key, "null");
    struct entry *entry = find_entry(bucket, key);
    if (!entry) {
        entry = must(calloc(1, sizeof *entry));
        entry->key = must(strdup(key));
        HASH_ADD_KEYPTR(hh, bucket->entries, entry->key, strlen(entry->key), entry);
    }
    object_hold(object);
    LL_PREPEND(entry->versions, object);
}
