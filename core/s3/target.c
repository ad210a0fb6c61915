#include "core/s3/target.h"

#include <string.h>

static bool is_subdomain(struct span host, const struct endpoint_setting *endpoint)
{
    size_t length = endpoint->host_length;
    if (host.length <= length + 1 || host.start[host.length - length - 1] != '.')
        return false;
    bool numeric = strspn(endpoint->host, "0123456789.") == length;
    return !numeric && strncasecmp(host.start + host.length - length, endpoint->host, length) == 0;
}

static bool serves(const struct endpoint_setting *endpoint, const struct url *url)
{
    if (endpoint->scheme == (url->https ? SCHEME_HTTP : SCHEME_HTTPS))
        return false;
    struct url listed = {.https = url->https, .port = endpoint->port};
    if (url_port(&listed) != url_port(url))
        return false;
    if (url->host.length == endpoint->host_length)
        return strncasecmp(url->host.start, endpoint->host, url->host.length) == 0;
    return is_subdomain(url->host, endpoint);
}

const struct endpoint_setting *endpoint_find(const struct url *url)
{
    const struct settings *settings = settings_get();
    const struct endpoint_setting *best = NULL;
    for (size_t i = 0; i < settings->endpoint_count; i++) {
        const struct endpoint_setting *endpoint = &settings->endpoints[i];
        if ((!best || endpoint->host_length > best->host_length) && serves(endpoint, url))
            best = endpoint;
    }
    return best;
}

bool target_locate(struct target *target, const char *host_header)
{
    struct span path = {target->url.path.start + 1, target->url.path.length - 1};
    target->host = target->url.host;
    if (host_header)
        target->host = (struct span){host_header, strcspn(host_header, *host_header == '[' ? "]" : ":")};
    target->bucket = (struct span){path.start, 0};
    if (!target->endpoint || is_subdomain(target->host, target->endpoint))
        return path.length > 0;
    const char *slash = memchr(path.start, '/', path.length);
    target->bucket.length = slash ? (size_t)(slash - path.start) : 0;
    return slash && target->bucket.length + 1 < path.length;
}

static bool take_once(struct span *slot, struct span value)
{
    bool first = !slot->start;
    *slot = value;
    return first && value.length > 0;
}

static bool take_part_number(struct target *target, struct span value)
{
    const char *cursor = value.start;
    return !target->part_number && value.length > 0 && number_take(&cursor, &target->part_number) &&
           cursor == value.start + value.length && target->part_number > 0;
}

static bool take_parameter(struct target *target, struct span name, struct span value)
{
    if (span_is(name, "x-id"))
        return true;
    if (target->upload)
        return (span_is(name, "uploadId") && take_once(&target->upload_id, value)) ||
               (span_is(name, "partNumber") && take_part_number(target, value));
    if (span_is(name, "versionId"))
        return take_once(&target->version, value);
    target->query_shapes_head = true;
    return span_is(name, "partNumber") || (name.length > 9 && memcmp(name.start, "response-", 9) == 0);
}

enum reason target_classify(struct target *target, const char **detail)
{
    struct span query = target->url.query, name, value;
    bool understood = true;
    target->version = target->upload_id = (struct span){0};
    target->part_number = 0;
    while (query_next(&query, &name, &value)) {
        if (span_is(name, "X-Amz-Signature") || span_is(name, "Signature"))
            return REASON_PRESIGNED;
        understood &= take_parameter(target, name, value);
    }
    target->api = !target->upload ? API_GET_OBJECT : target->upload_id.start ? API_UPLOAD_PART : API_PUT_OBJECT;
    if (!target->endpoint)
        return REASON_UNLISTED;
    if (!understood || !target->upload_id.start != !target->part_number) {
        *detail = "query";
        return REASON_REQUEST;
    }
    if (url_has_dot_segment(&target->url)) {
        *detail = "dot segment in the path";
        return REASON_REQUEST;
    }
    return target->url.https && !target->endpoint->cleartext ? REASON_HTTPS : REASON_NONE;
}

const char *api_name(enum api api)
{
    static const char *const names[API_COUNT] = {"GetObject", "PutObject", "UploadPart"};
    return names[api];
}
