// A growing string. A failed allocation sticks, so callers append freely and check once.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct text {
    char *data; // NUL-terminated once anything was appended
    size_t length, capacity;
    bool failed;
};

void text_append(struct text *text, const void *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
// Never NULL.
const char *text_string(const struct text *text);
// Empties it and keeps its memory.
void text_clear(struct text *text);
void text_free(struct text *text);
