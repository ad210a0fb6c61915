#include "tests/programs/store.h"

#include "tests/programs/must.h"
#include "tests/programs/request.h"
#include "tests/programs/seeded.h"

#include <stdlib.h>
#include <string.h>

enum { OLD_SIZE = 1000, OLD_SEED = 999983 };

struct reply {
    long status;
    char *body, *headers;
    size_t body_length, headers_length;
};

char *store_key(const struct spec *spec, int copy)
{
    if (spec->key)
        return formatted("%s", spec->key);
    if (spec_uploads(spec))
        return formatted("upload-%ld-%ld-%d", spec->size, spec->seed, copy);
    return formatted("object-%ld-%ld", spec->size, spec->seed);
}

static struct spec errand_for(const struct spec *spec)
{
    struct spec errand = spec_defaults();
    errand.bucket = spec->bucket;
    errand.key = spec->key;
    errand.sign = "presigned";
    errand.name = "localhost";
    errand.route = "connect-to";
    return errand;
}

// Sends `text` as the body if it is not NULL, else the spec's.
static struct reply ask(const struct spec *errand, const char *method, const char *query, const char *text)
{
    struct request request;
    request_build(&request, errand, method, query);
    request_add_header(&request, "Expect:");
    request_add_header(&request, "Content-Type:");
    struct reply reply = {0};
    FILE *body = open_memstream(&reply.body, &reply.body_length);
    FILE *headers = open_memstream(&reply.headers, &reply.headers_length);
    CURL *easy = curl_easy_init();
    MUST(body && headers && easy);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_URL, request.url);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, request.route);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, request.headers);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, body);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, headers);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)is(method, "HEAD"));
    curl_easy_setopt(easy, CURLOPT_CAINFO, getenv("CURL_CA_BUNDLE"));
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (text || spec_uploads(errand)) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)(text ? strlen(text) : request.body_length));
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, text ? text : request.body);
    }
    CURLcode result = curl_easy_perform(easy);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_cleanup(easy);
    MUST(fclose(body) == 0 && fclose(headers) == 0);
    if (result != CURLE_OK || (reply.status / 100 != 2 && reply.status != 404))
        errx(EXIT_MISUSE, "%s %s: %s, status %ld: %s", method, request.path, curl_easy_strerror(result), reply.status,
             reply.body);
    request_free(&request);
    return reply;
}

static long discard(struct reply reply)
{
    free(reply.body);
    free(reply.headers);
    return reply.status;
}

void store_put(const struct spec *spec, long size, long seed)
{
    struct spec errand = errand_for(spec);
    errand.op = "put";
    errand.size = size;
    errand.seed = seed;
    errand.checksum = spec_uploads(spec) ? "none" : spec->checksum;
    errand.headers[errand.header_count++] = "x-amz-meta-origin: test";
    MUST(discard(ask(&errand, "PUT", NULL, NULL)) == 200);
}

void store_set_scene(const struct spec *spec)
{
    struct spec errand = errand_for(spec);
    bool usual = is(spec->before, "usual");
    if (is(spec->before, "absent") || (usual && spec_uploads(spec)))
        discard(ask(&errand, "DELETE", NULL, NULL));
    else if (is(spec->before, "old"))
        store_put(spec, OLD_SIZE, OLD_SEED);
    else if (usual && discard(ask(&errand, "HEAD", NULL, NULL)) == 404)
        store_put(spec, spec->size, spec->seed);
}

// An object may gain a checksum, so only one that the program sent is described.
static void describe(const struct spec *spec, char *headers, FILE *transcript)
{
    char *checksum = formatted("x-amz-checksum-%.*s:", (int)strcspn(spec->checksum, "|"), spec->checksum);
    const char *starts[] = {"content-", "cache-control:", "etag:", "x-amz-meta-", "x-amz-tagging-count:", checksum};
    char *rest = NULL;
    for (char *line = strtok_r(headers, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest))
        for (size_t i = 0; i < COUNT(starts); i++)
            if (strncasecmp(line, starts[i], strlen(starts[i])) == 0)
                fprintf(transcript, " [%s]", line);
    free(checksum);
}

static bool holds(const struct reply *reply, long size, long seed)
{
    return reply->body_length == (size_t)size && seeded_matches((uint64_t)seed, 0, reply->body, reply->body_length);
}

enum stored store_inspect(const struct spec *spec, FILE *transcript)
{
    struct spec errand = errand_for(spec);
    errand.headers[errand.header_count++] = "x-amz-checksum-mode: ENABLED";
    struct reply reply = ask(&errand, "GET", NULL, NULL);
    enum stored stored = STORED_OTHER;
    if (reply.status == 404)
        stored = STORED_NOTHING;
    else if (holds(&reply, spec->size, spec->seed))
        stored = STORED_NEW;
    else if (holds(&reply, OLD_SIZE, OLD_SEED))
        stored = STORED_OLD;
    if (transcript) {
        static const char *const names[] = {"nothing", "the old object", "the new object", "something else"};
        fprintf(transcript, "stored: %s", names[stored]);
        if (stored != STORED_NOTHING)
            describe(spec, reply.headers, transcript);
        fputc('\n', transcript);
    }
    discard(reply);
    return stored;
}

char *store_create_upload(const struct spec *spec)
{
    struct spec errand = errand_for(spec);
    struct reply reply = ask(&errand, "POST", "uploads=", "");
    const char *start = strstr(reply.body, "<UploadId>");
    MUST(start);
    start += strlen("<UploadId>");
    char *id = formatted("%.*s", (int)strcspn(start, "<"), start);
    discard(reply);
    return id;
}

void store_end_upload(const struct spec *spec, const char *id, const char *etag)
{
    struct spec errand = errand_for(spec);
    char *query = formatted("uploadId=%s", id);
    char *parts = NULL;
    if (etag)
        parts = formatted("<CompleteMultipartUpload><Part><PartNumber>1</PartNumber><ETag>%s</ETag></Part>"
                          "</CompleteMultipartUpload>",
                          etag);
    discard(ask(&errand, etag ? "POST" : "DELETE", query, parts));
    free(parts);
    free(query);
}
