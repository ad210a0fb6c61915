#include "core/transfer/version.h"

#include <string.h>

void version_init(struct version *version, const struct target *target)
{
    if (target->version.start)
        text_format(&version->query, "versionId=%.*s", SPAN_FORMAT(target->version));
}

bool version_pin(struct version *version)
{
    if (version->query.length > 0 || version->id.length == 0)
        return false;
    text_add(&version->query, "versionId=");
    query_add_escaped(&version->query, version->id.data);
    return true;
}

bool version_learn(struct version *version, const struct response *response, uint64_t size)
{
    const char *etag = headers_get(&response->headers, "etag");
    const char *id = headers_get(&response->headers, "x-amz-version-id");
    if (etag && strncmp(etag, "W/", 2) != 0 && strcmp(etag, "\"\"") != 0)
        text_add(&version->etag, etag);
    // The "null" version is overwritten in place.
    if (id && strcmp(id, "null") != 0)
        text_add(&version->id, id);
    if (version->etag.length == 0)
        version_pin(version);
    version->size = size;
    version->known = true;
    return !version->etag.failed && !version->id.failed;
}

bool version_binds(const struct version *version)
{
    return version->etag.length > 0 || version->id.length > 0;
}

void version_prepare_leg(const struct version *version, struct transfer *transfer, struct leg *leg, uint64_t first,
                         uint64_t end)
{
    leg_prepare(transfer, leg, LEG_GET, CARRY_ALL);
    leg_add_range(leg, first, end);
    if (!version->known || !version_binds(version))
        return;
    headers_remove(&leg->headers, "if-*");
    if (version->etag.length > 0)
        headers_add(&leg->headers, "If-Match", version->etag.data);
}

static bool header_equals(const struct response *response, const char *name, const struct text *expected)
{
    const char *value = headers_get(&response->headers, name);
    return value && strcmp(value, expected->data) == 0;
}

bool version_matches(const struct version *version, const struct response *response, uint64_t first, uint64_t end)
{
    struct extent extent;
    if (response->status != 206 || !response_extent(response, &extent) || extent.first != first || extent.end != end ||
        extent.size != version->size)
        return false;
    if (version->etag.length > 0)
        return header_equals(response, "etag", &version->etag);
    return version->id.length == 0 || header_equals(response, "x-amz-version-id", &version->id);
}

bool version_is_gone(const struct response *response)
{
    return response->status == 412 || response->status == 404 || response->status == 416;
}

void version_free(struct version *version)
{
    text_free(&version->etag);
    text_free(&version->id);
    text_free(&version->query);
}
