#include "core/s3/response.h"

#include "core/s3/url.h"
#include "core/s3/xml.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool add_status_line(struct response *response, const char *line, size_t length)
{
    if (length >= sizeof response->status_line)
        return false;
    *(char *)mempcpy(response->status_line, line, length) = '\0';
    const char *space = strchr(response->status_line, ' ');
    if (!space || strncmp(response->status_line, "HTTP/", 5) != 0)
        return false;
    const char *cursor = space + 1;
    uint64_t status;
    if (!number_take(&cursor, &status) || status < 100 || status > 599)
        return false;
    response->status = (unsigned)status;
    return true;
}

static bool add_header(struct response *response, const char *line, size_t length)
{
    const char *colon = memchr(line, ':', length), *end = line + length;
    if (!colon || colon == line || is_blank(*line) || response->headers.count == RESPONSE_HEADER_LIMIT)
        return false;
    const char *value = colon + 1;
    while (value < end && is_blank(*value))
        value++;
    while (value < end && is_blank(end[-1]))
        end--;
    headers_add_span(&response->headers, line, (size_t)(colon - line), value, (size_t)(end - value));
    return !response->headers.failed;
}

bool response_add_line(struct response *response, const char *line, size_t length)
{
    response->head_size += length;
    if (response->head_size > RESPONSE_HEAD_LIMIT || memchr(line, '\0', length))
        return false;
    while (length > 0 && (line[length - 1] == '\n' || line[length - 1] == '\r'))
        length--;
    if (response->head_complete)
        return true; // a trailer
    if (!response->status)
        return add_status_line(response, line, length);
    if (length > 0)
        return add_header(response, line, length);
    response->head_complete = response->status >= 200;
    if (!response->head_complete) {
        response->status = 0;
        headers_free(&response->headers);
    }
    return true;
}

bool response_parse(struct response *response, const struct text *head)
{
    for (size_t done = 0, length; done < head->length; done += length) {
        const char *line = head->data + done, *end = memchr(line, '\n', head->length - done);
        length = end ? (size_t)(end - line) + 1 : head->length - done;
        if (!response_add_line(response, line, length))
            return false;
    }
    return response->head_complete && !head->failed;
}

void response_set_status(struct response *response, unsigned status, const char *phrase)
{
    if (!response->status)
        strcpy(response->status_line, "HTTP/1.1");
    size_t version = strcspn(response->status_line, " ");
    bool has_phrases = strncmp(response->status_line, "HTTP/1", 6) == 0;
    (void)snprintf(response->status_line + version, sizeof response->status_line - version, " %u %s", status,
                   has_phrases ? phrase : "");
    response->status = status;
}

void response_set_length(struct response *response, uint64_t length)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, length);
    headers_remove(&response->headers, "transfer-encoding");
    headers_set(&response->headers, "Content-Length", digits);
}

bool response_succeeded(const struct response *response)
{
    return response->head_complete && response->status / 100 == 2;
}

bool response_error_mentions(const struct response *response, const char *word)
{
    struct text code = {0};
    bool found = xml_find(&response->body, "Error/Code", &code) && strcasestr(text_string(&code), word);
    text_free(&code);
    return found;
}

void response_free(struct response *response)
{
    headers_free(&response->headers);
    text_free(&response->body);
    *response = (struct response){0};
}

static bool take_range(const char **cursor, struct extent *extent)
{
    uint64_t last;
    if (!number_take(cursor, &extent->first) || *(*cursor)++ != '-' || !number_take(cursor, &last))
        return false;
    extent->end = last + 1;
    return extent->first <= last;
}

bool range_parse(const char *range, struct extent *extent)
{
    extent->size = 0;
    return take_range(&range, extent) && !*range;
}

bool response_extent(const struct response *response, struct extent *extent)
{
    const char *range = headers_get(&response->headers, "content-range");
    if (response->status == 200 && !range) {
        *extent = (struct extent){0};
        bool sized = number_parse(headers_get(&response->headers, "content-length"), &extent->size);
        extent->end = extent->size;
        return sized;
    }
    if (response->status != 206 || !range || strncasecmp(range, "bytes ", 6) != 0)
        return false;
    range += 6;
    return take_range(&range, extent) && *range == '/' && number_parse(range + 1, &extent->size) &&
           extent->end <= extent->size;
}
