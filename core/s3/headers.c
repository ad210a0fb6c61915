#include "core/s3/headers.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool matches(const char *name, const char *pattern)
{
    if ((name[0] | 0x20) != (pattern[0] | 0x20))
        return false;
    size_t last = strlen(pattern) - 1;
    return (pattern[last] == '*' ? strncasecmp(name, pattern, last) : strcasecmp(name, pattern)) == 0;
}

bool header_matches(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (matches(name, *patterns))
            return true;
    return false;
}

// The value shares the name's allocation.
static bool header_make(struct header *header, const char *name, size_t name_length, const char *value,
                        size_t value_length)
{
    char *block = malloc(name_length + value_length + 2);
    if (!block)
        return false;
    *(char *)mempcpy(block, name, name_length) = '\0';
    *header = (struct header){block, value ? block + name_length + 1 : NULL};
    if (value)
        *(char *)mempcpy(header->value, value, value_length) = '\0';
    return true;
}

static bool make_room(struct headers *headers)
{
    if (headers->count < headers->capacity)
        return true;
    size_t capacity = headers->capacity ? 2 * headers->capacity : 24;
    struct header *items = reallocarray(headers->items, capacity, sizeof *items);
    if (items) {
        headers->items = items;
        headers->capacity = capacity;
    }
    return items;
}

void headers_add_span(struct headers *headers, const char *name, size_t name_length, const char *value,
                      size_t value_length)
{
    if (make_room(headers) && header_make(&headers->items[headers->count], name, name_length, value, value_length))
        headers->count++;
    else
        headers->failed = true;
}

void headers_add(struct headers *headers, const char *name, const char *value)
{
    headers_add_span(headers, name, strlen(name), value, value ? strlen(value) : 0);
}

void headers_set(struct headers *headers, const char *name, const char *value)
{
    struct header *header = (struct header *)headers_find(headers, name);
    if (!header) {
        headers_add(headers, name, value);
        return;
    }
    char *old = header->name;
    if (header_make(header, old, strlen(old), value, value ? strlen(value) : 0))
        free(old);
    else
        headers->failed = true;
}

void headers_remove(struct headers *headers, const char *pattern)
{
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (matches(headers->items[i].name, pattern))
            free(headers->items[i].name);
        else
            headers->items[kept++] = headers->items[i];
    }
    headers->count = kept;
}

const struct header *headers_find(const struct headers *headers, const char *pattern)
{
    for (size_t i = 0; i < headers->count; i++)
        if (matches(headers->items[i].name, pattern))
            return &headers->items[i];
    return NULL;
}

const char *headers_get(const struct headers *headers, const char *pattern)
{
    const struct header *header = headers_find(headers, pattern);
    return header ? header->value : NULL;
}

void headers_free(struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        free(headers->items[i].name);
    free(headers->items);
    *headers = (struct headers){0};
}
