#include "tests/gateway/own.h"

#include <string.h>
#include <sys/param.h>

#include "tests/gateway/habits.h"

// The body is `length` bytes, made of `pattern` over and over. The caller frees the request, which holds the reply.
static struct request *perform(const char *method, const char *target, const char *pattern, uint64_t length)
{
    struct request *request = request_new(target);
    request->method = method;
    request->own = true;
    request_parse(request);
    request->length = length;
    request->habits = habits_of(&request->pool, NULL);
    request->hits.of[FAULT_VERSIONED] =
        faults_include(FAULT_VERSIONED) ? pool_alloc(&request->pool, sizeof(struct hit)) : NULL;
    backend->begin(request);
    for (uint64_t sent = 0, step = strlen(pattern); sent < length && !request->reply.status; sent += step)
        backend->write(request, pattern, MIN(step, length - sent));
    if (!request->reply.status)
        backend->finish(request);
    return request;
}

static unsigned status_of(const char *method, const char *target, const char *pattern, uint64_t length)
{
    struct request *request = perform(method, target, pattern, length);
    unsigned status = request->reply.status;
    request_free(request);
    return status;
}

const char *own_create_bucket(struct pool *pool)
{
    unsigned found = status_of("HEAD", "/lab", "", 0);
    for (int tries = 0; found == 503 && tries < 100; tries++) { // MinIO listens a moment before it can serve
        nap(100);
        found = status_of("HEAD", "/lab", "", 0);
    }
    if (found == 502)
        return "the upstream server does not answer";
    // A 403 is left for the clients to meet: their key may be allowed to put and get, and nothing else.
    if (found == 200 || found == 403)
        return NULL;
    unsigned made = status_of("PUT", "/lab", "", 0);
    return made == 200 || made == 409 ? NULL : pool_format(pool, "cannot create the bucket 'lab': HTTP %u", made);
}

bool own_enable_versioning(void)
{
    const char *body = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
    return status_of("PUT", "/lab?versioning=", body, strlen(body)) == 200;
}

bool own_overwrite(const struct request *of, char filler)
{
    struct pool pool = {0};
    const char *target = percent_encode(&pool, pool_format(&pool, "/%s/%s", of->bucket, of->key), true);
    const char *pattern = memset(pool_alloc(&pool, 256 * KIB + 1), filler, 256 * KIB);
    struct request *head = perform("HEAD", target, "", 0);
    bool replaced = head->reply.status == 200 && status_of("PUT", target, pattern, head->reply.length) == 200;
    request_free(head);
    pool_free(&pool);
    return replaced;
}
