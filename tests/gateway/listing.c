// Lists of buckets, objects and versions.
#include <sys/param.h>

#include "tests/gateway/operations.h"
#include "tests/gateway/xml.h"

#define PAGE 1000

struct listing {
    struct request *request;
    FILE *out;
    const char *prefix, *delimiter;
    const char *last; // the key or common prefix after which the listing goes on
    uint64_t count, room;
    bool versions, encoded;
};

void list_buckets(struct request *request)
{
    struct document result;
    document_open(&result, "ListAllMyBucketsResult");
    fputs("<Buckets>", result.out);
    for (const struct bucket *bucket = buckets; bucket; bucket = bucket->next) {
        fputs("<Bucket>", result.out);
        xml_text(result.out, "Name", bucket->name);
        xml_text(result.out, "CreationDate", format_time(&request->pool, XML_DATE, 0));
        fputs("</Bucket>", result.out);
    }
    fputs("</Buckets>", result.out);
    document_reply(&result, request);
}

static const char *first_parameter(const struct request *request, const char *names)
{
    for (const struct field *parameter = request->query; parameter; parameter = parameter->next)
        if (word_in(parameter->name, names, ' ') && *parameter->value)
            return parameter->value;
    return "";
}

static void print_name(const struct listing *listing, const char *element, const char *name)
{
    xml_text(listing->out, element, listing->encoded ? percent_encode(&listing->request->pool, name, true) : name);
}

static void print_object(const struct listing *listing, const struct entry *entry, const struct object *object)
{
    const char *element = !listing->versions ? "Contents" : object->etag ? "Version" : "DeleteMarker";
    fprintf(listing->out, "<%s>", element);
    print_name(listing, "Key", entry->key);
    if (listing->versions) {
        xml_text(listing->out, "VersionId", object->version ? object->version : "null");
        xml_text(listing->out, "IsLatest", object == entry->versions ? "true" : "false");
    }
    xml_text(listing->out, "LastModified", format_time(&listing->request->pool, XML_DATE, object->modified));
    xml_text(listing->out, "ETag", object->etag);
    if (object->etag)
        xml_number(listing->out, "Size", object->size);
    fprintf(listing->out, "</%s>", element);
}

// False if the entry belongs on the next page. All the versions of a key stay on one.
static bool print_entry(struct listing *listing, const struct entry *entry)
{
    size_t prefix_length = strlen(listing->prefix);
    if (strncmp(entry->key, listing->prefix, prefix_length) != 0 || (!listing->versions && !entry->versions->etag))
        return true;
    const char *cut = *listing->delimiter ? strstr(entry->key + prefix_length, listing->delimiter) : NULL;
    const char *name =
        cut ? pool_copy(&listing->request->pool, entry->key, cut - entry->key + strlen(listing->delimiter))
            : entry->key;
    if (strcmp(name, listing->last) <= 0)
        return true;
    if (listing->count == listing->room)
        return false;
    listing->count++;
    listing->last = name;
    if (cut) {
        fputs("<CommonPrefixes>", listing->out);
        print_name(listing, "Prefix", name);
        fputs("</CommonPrefixes>", listing->out);
        return true;
    }
    for (const struct object *object = entry->versions; object; object = listing->versions ? object->next : NULL)
        print_object(listing, entry, object);
    return true;
}

static void print_marker(const struct listing *listing)
{
    if (request_parameter(listing->request, "list-type"))
        xml_text(listing->out, "NextContinuationToken", listing->last);
    else
        print_name(listing, listing->versions ? "NextKeyMarker" : "NextMarker", listing->last);
}

static int by_key(const struct entry *a, const struct entry *b)
{
    return strcmp(a->key, b->key);
}

void list_objects(struct operation *operation)
{
    struct request *request = operation->request;
    const char *token = first_parameter(request, "continuation-token");
    struct listing listing = {
        .request = request,
        .prefix = first_parameter(request, "prefix"),
        .delimiter = first_parameter(request, "delimiter"),
        .last = *token ? token : first_parameter(request, "marker start-after key-marker"),
        .room = MIN(request_number(request, "max-keys", PAGE), PAGE),
        .versions = request_parameter(request, "versions"),
        .encoded = request_parameter(request, "encoding-type"),
    };
    struct document result;
    document_open(&result, listing.versions ? "ListVersionsResult" : "ListBucketResult");
    listing.out = result.out;
    xml_text(result.out, "Name", request->bucket);
    print_name(&listing, "Prefix", listing.prefix);
    xml_text(result.out, "EncodingType", listing.encoded ? "url" : NULL);
    xml_number(result.out, "MaxKeys", listing.room);

    HASH_SORT(operation->bucket->entries, by_key);
    const struct entry *entry = operation->bucket->entries;
    while (entry && print_entry(&listing, entry))
        entry = entry->hh.next;
    xml_number(result.out, "KeyCount", listing.count);
    xml_text(result.out, "IsTruncated", entry ? "true" : "false");
    if (entry)
        print_marker(&listing);
    document_reply(&result, request);
}
