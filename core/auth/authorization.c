#include "core/auth/authorization.h"

#include "core/base/words.h"
#include "core/s3/url.h"

#include <locale.h>
#include <string.h>

#define TIMESTAMP_FORMAT "%Y%m%dT%H%M%SZ"

static bool copy_span(struct span span, char *to, size_t size)
{
    if (!span.start || span.length >= size)
        return false;
    memcpy(to, span.start, span.length);
    return true;
}

// Moves the part after the last slash into `to`.
static bool take_last_part(struct span *span, char *to, size_t size)
{
    const char *slash = memrchr(span->start, '/', span->length);
    if (!slash)
        return false;
    size_t rest = (size_t)(slash - span->start);
    struct span part = {slash + 1, span->length - rest - 1};
    span->length = rest;
    return copy_span(part, to, size);
}

// From the right, since some servers allow a slash in an access key id.
static bool parse_scope(struct span span, struct scope *scope)
{
    char terminator[sizeof SIGV4_TERMINATOR] = "";
    return span.start && take_last_part(&span, terminator, sizeof terminator) &&
           strcmp(terminator, SIGV4_TERMINATOR) == 0 && take_last_part(&span, scope->service, sizeof scope->service) &&
           take_last_part(&span, scope->region, sizeof scope->region) &&
           take_last_part(&span, scope->day, sizeof scope->day) && strspn(scope->day, DIGITS) == DAY_LENGTH &&
           span.length > 0 && copy_span(span, scope->key_id, sizeof scope->key_id);
}

// Takes the field if it has that name and is the first that does.
static bool take_field(struct span field, const char *name, struct span *value)
{
    size_t length = strlen(name);
    if (value->start || field.length < length || memcmp(field.start, name, length) != 0)
        return false;
    *value = (struct span){field.start + length, field.length - length};
    return true;
}

static bool parse_fields(const char *rest, struct authorization *authorization)
{
    struct span credential = {0}, names = {0}, signature = {0};
    for (;; rest++) {
        rest += strspn(rest, " ");
        struct span field = {rest, strcspn(rest, ", \t\r\n")};
        if (!take_field(field, "Credential=", &credential) && !take_field(field, "SignedHeaders=", &names) &&
            !take_field(field, "Signature=", &signature))
            return false;
        rest += field.length;
        if (*rest != ',')
            break;
    }
    authorization->signed_names = names.start;
    authorization->signed_names_length = names.length;
    return !*rest && names.length > 0 && parse_scope(credential, &authorization->scope) &&
           signature.length == HEX_DIGEST_LENGTH &&
           copy_span(signature, authorization->signature, sizeof authorization->signature);
}

enum reason authorization_parse(const char *value, struct authorization *authorization)
{
    static const char scheme[] = SIGV4_ALGORITHM " ";
    memset(authorization, 0, sizeof *authorization);
    if (!value || strncmp(value, scheme, strlen(scheme)) != 0)
        return REASON_SIGV2;
    return parse_fields(value + strlen(scheme), authorization) ? REASON_NONE : REASON_SIGNATURE;
}

bool timestamp_format(time_t when, char timestamp[TIMESTAMP_LENGTH + 1])
{
    struct tm parts;
    return gmtime_r(&when, &parts) &&
           strftime(timestamp, TIMESTAMP_LENGTH + 1, TIMESTAMP_FORMAT, &parts) == TIMESTAMP_LENGTH;
}

static bool parse_time(const char *text, const char *format, time_t *when)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    struct tm parts = {0};
    const char *end = strptime_l(text, format, &parts, plain);
    freelocale(plain);
    if (!end || *end)
        return false;
    *when = timegm(&parts);
    return true;
}

// strptime is lenient, and servers are not.
static bool parse_timestamp(const char *text, time_t *when)
{
    char again[TIMESTAMP_LENGTH + 1];
    return parse_time(text, TIMESTAMP_FORMAT, when) && timestamp_format(*when, again) && strcmp(text, again) == 0;
}

bool timestamp_of(const struct headers *headers, time_t *when)
{
    const char *text = headers_get(headers, "x-amz-date");
    if (text)
        return parse_timestamp(text, when);
    text = headers_get(headers, "date");
    return text && (parse_timestamp(text, when) || parse_time(text, "%a, %d %b %Y %H:%M:%S GMT", when));
}
