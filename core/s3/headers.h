// An ordered list of HTTP headers. A failed allocation sticks, so callers edit freely and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct header {
    char *name;
    char *value; // trimmed, possibly empty; NULL tells libcurl to leave its own header of that name out
};

struct headers {
    struct header *items;
    size_t count, capacity;
    bool failed;
};

void headers_add(struct headers *headers, const char *name, const char *value);
void headers_add_span(struct headers *headers, const char *name, size_t name_length, const char *value,
                      size_t value_length);
// Replaces the first header of that name where it stands, or appends one.
void headers_set(struct headers *headers, const char *name, const char *value);
// Patterns are names, or prefixes that end in '*'. Letter case is ignored throughout.
void headers_remove(struct headers *headers, const char *pattern);
// `patterns` ends with NULL.
bool header_matches(const char *name, const char *const *patterns);
const struct header *headers_find(const struct headers *headers, const char *pattern);
// The first value under that pattern, or NULL.
const char *headers_get(const struct headers *headers, const char *pattern);
void headers_free(struct headers *headers);
