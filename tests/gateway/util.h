// Strings, lists of fields and time. The gateway is a test server: when memory runs out, it aborts.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

void *must(void *allocated);

// Memory that is freed all at once.
struct pool {
    struct pool_block *blocks;
};
void *pool_alloc(struct pool *pool, size_t size); // zeroed
char *pool_copy(struct pool *pool, const char *text, size_t length);
char *pool_format(struct pool *pool, const char *format, ...) __attribute__((format(printf, 2, 3)));
void pool_free(struct pool *pool);

// Headers or query parameters, in order. Names match without regard to case.
struct field {
    const char *name, *value;
    struct field *next;
};
void fields_add(struct pool *pool, struct field **fields, const char *name, const char *value);
void fields_remove(struct field **fields, const char *name_prefix);
struct field *fields_find(struct field *fields, const char *name);
const char *fields_get(struct field *fields, const char *name); // NULL if absent

bool same(const char *a, const char *b);                          // false if either is NULL
bool starts_with(const char *text, const char *prefix);           // in any case
bool word_in(const char *word, const char *list, char separator); // in any case
char *trimmed(struct pool *pool, const char *text, size_t length);
bool parse_decimal(const char *text, uint64_t *number);
bool parse_hex(const char *text, size_t digits, uint8_t *bytes); // an even number of digits
char *to_hex(struct pool *pool, const uint8_t *bytes, size_t length);
char *to_base64(struct pool *pool, const uint8_t *bytes, size_t length);
char *percent_decode(struct pool *pool, const char *text, size_t length, bool plus_is_space);
char *percent_encode(struct pool *pool, const char *text, bool keep_slashes);

#define HTTP_DATE "%a, %d %b %Y %H:%M:%S GMT"
#define XML_DATE "%Y-%m-%dT%H:%M:%S.000Z"
char *format_time(struct pool *pool, const char *format, time_t when);
bool parse_time(const char *text, const char *format, time_t *when);

// Sleeps, but not past the moment that the server begins to stop.
void nap(uint64_t milliseconds);
void set_stopping(bool now);
bool is_stopping(void);
