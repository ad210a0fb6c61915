#include "core/s3/url.h"

#include <string.h>

bool span_is(struct span span, const char *string)
{
    return strlen(string) == span.length && memcmp(span.start, string, span.length) == 0;
}

bool number_take(const char **cursor, uint64_t *number)
{
    const char *digit = *cursor;
    int64_t value = 0;
    for (; *digit >= '0' && *digit <= '9'; digit++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, *digit - '0', &value))
            return false;
    bool found = digit != *cursor;
    *cursor = digit;
    *number = (uint64_t)value;
    return found;
}

bool number_parse(const char *string, uint64_t *number)
{
    return string && number_take(&string, number) && !*string;
}

static const char *take_scheme(const char *string, struct url *url)
{
    if (strncasecmp(string, "http", 4) != 0)
        return string;
    bool https = (string[4] | 0x20) == 's';
    const char *rest = string + 4 + https;
    if (rest[0] != ':' || rest[1] != '/' || rest[2] != '/')
        return string;
    url->https = https;
    return rest + 3;
}

static const char *end_of_host(const char *host)
{
    if (*host == '[') {
        const char *bracket = strchr(host, ']');
        return bracket ? bracket + 1 : host;
    }
    while (*host && *host != ':' && *host != '/' && *host != '?' && *host != '#' && *host != '@')
        host++;
    return host;
}

bool url_split(const char *string, struct url *url)
{
    *url = (struct url){0};
    const char *host = take_scheme(string, url);
    const char *cursor = end_of_host(host);
    url->host = (struct span){host, (size_t)(cursor - host)};
    if (*cursor == ':') {
        uint64_t port;
        cursor++;
        if (!number_take(&cursor, &port) || port == 0 || port > UINT16_MAX)
            return false;
        url->port = (uint16_t)port;
    }
    if (url->host.length == 0 || *cursor != '/')
        return false;
    const char *end = strchrnul(cursor, '#');
    const char *mark = memchr(cursor, '?', (size_t)(end - cursor));
    url->path = (struct span){cursor, (size_t)((mark ? mark : end) - cursor)};
    url->query = mark ? (struct span){mark + 1, (size_t)(end - mark - 1)} : (struct span){end, 0};
    return true;
}

uint16_t url_port(const struct url *url)
{
    return url->port ? url->port : url->https ? 443 : 80;
}

void url_add_origin(struct text *text, const struct url *url)
{
    text_add(text, url->https ? "https://" : "http://");
    text_append(text, url->host.start, url->host.length);
    if (url->port)
        text_format(text, ":%u", url->port);
}

bool url_has_dot_segment(const struct url *url)
{
    const char *end = url->path.start + url->path.length;
    for (const char *cursor = url->path.start; cursor < end;) {
        int dots = 0;
        for (cursor++; cursor < end && (*cursor == '.' || strncasecmp(cursor, "%2e", 3) == 0); dots++)
            cursor += *cursor == '.' ? 1 : 3;
        if ((dots == 1 || dots == 2) && (cursor >= end || *cursor == '/'))
            return true;
        while (cursor < end && *cursor != '/')
            cursor++;
    }
    return false;
}

// Cuts `span` at the first `separator`, returning what precedes it.
static struct span cut(struct span *span, char separator)
{
    const char *found = memchr(span->start, separator, span->length);
    struct span front = {span->start, found ? (size_t)(found - span->start) : span->length};
    size_t used = front.length + (found != NULL);
    *span = (struct span){span->start + used, span->length - used};
    return front;
}

bool query_next(struct span *query, struct span *name, struct span *value)
{
    if (query->length == 0)
        return false;
    *value = cut(query, '&');
    *name = cut(value, '=');
    return true;
}

void query_add_escaped(struct text *text, const char *value)
{
    static const char unreserved[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
    while (*value) {
        size_t plain = strspn(value, unreserved);
        text_append(text, value, plain);
        value += plain;
        if (*value)
            text_format(text, "%%%02X", (unsigned char)*value++);
    }
}
