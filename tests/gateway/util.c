#include "tests/gateway/util.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <stdalign.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

struct pool_block {
    struct pool_block *next;
    alignas(max_align_t) char bytes[];
};

static atomic_bool stopping;

void *must(void *allocated)
{
    if (!allocated) {
        fputs("gateway: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *pool_alloc(struct pool *pool, size_t size)
{
    struct pool_block *block = must(calloc(1, sizeof *block + size));
    LL_PREPEND(pool->blocks, block);
    return block->bytes;
}

char *pool_copy(struct pool *pool, const char *text, size_t length)
{
    return memcpy(pool_alloc(pool, length + 1), text, length);
}

char *pool_format(struct pool *pool, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    char *copy = pool_copy(pool, must(length < 0 ? NULL : text), length);
    free(text);
    return copy;
}

void pool_free(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *block = pool->blocks;
        pool->blocks = block->next;
        free(block);
    }
}

void fields_add(struct pool *pool, struct field **fields, const char *name, const char *value)
{
    struct field *field = pool_alloc(pool, sizeof *field);
    field->name = pool_copy(pool, name, strlen(name));
    field->value = pool_copy(pool, value, strlen(value));
    LL_APPEND(*fields, field);
}

void fields_remove(struct field **fields, const char *name_prefix)
{
    while (*fields) {
        if (starts_with((*fields)->name, name_prefix))
            *fields = (*fields)->next;
        else
            fields = &(*fields)->next;
    }
}

struct field *fields_find(struct field *fields, const char *name)
{
    while (fields && strcasecmp(fields->name, name) != 0)
        fields = fields->next;
    return fields;
}

const char *fields_get(struct field *fields, const char *name)
{
    const struct field *field = fields_find(fields, name);
    return field ? field->value : NULL;
}

bool same(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool starts_with(const char *text, const char *prefix)
{
    return text && strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool word_in(const char *word, const char *list, char separator)
{
    while (*list) {
        const char *end = strchrnul(list, separator);
        if ((size_t)(end - list) == strlen(word) && starts_with(list, word))
            return true;
        list = *end ? end + 1 : end;
    }
    return false;
}

char *trimmed(struct pool *pool, const char *text, size_t length)
{
    for (; length && isspace((unsigned char)*text); length--)
        text++;
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return pool_copy(pool, text, length);
}

bool parse_decimal(const char *text, uint64_t *number)
{
    if (!text || !isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return !*end && !errno;
}

bool parse_hex(const char *text, size_t digits, uint8_t *bytes)
{
    char copy[129] = "";
    size_t length = 0;
    if (digits >= sizeof copy || strnlen(text, digits) != digits)
        return false;
    memcpy(copy, text, digits);
    return OPENSSL_hexstr2buf_ex(bytes, digits / 2, &length, copy, '\0') && length == digits / 2;
}

char *to_hex(struct pool *pool, const uint8_t *bytes, size_t length)
{
    char *text = pool_alloc(pool, 2 * length + 1);
    OPENSSL_buf2hexstr_ex(text, 2 * length + 1, NULL, bytes, length, '\0');
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

char *to_base64(struct pool *pool, const uint8_t *bytes, size_t length)
{
    char *text = pool_alloc(pool, 4 * (length / 3 + 1) + 1);
    EVP_EncodeBlock((unsigned char *)text, bytes, (int)length);
    return text;
}

char *percent_decode(struct pool *pool, const char *text, size_t length, bool plus_is_space)
{
    char *copy = pool_copy(pool, text, length);
    for (char *plus = copy; plus_is_space && (plus = strchr(plus, '+'));)
        *plus = ' ';
    char *decoded = must(curl_easy_unescape(NULL, copy, 0, NULL));
    copy = pool_copy(pool, decoded, strlen(decoded));
    curl_free(decoded);
    return copy;
}

char *percent_encode(struct pool *pool, const char *text, bool keep_slashes)
{
    char *escaped = must(curl_easy_escape(NULL, text, 0));
    char *encoded = pool_copy(pool, escaped, strlen(escaped));
    curl_free(escaped);
    for (char *slash = encoded; keep_slashes && (slash = strstr(slash, "%2F"));) {
        *slash = '/';
        memmove(slash + 1, slash + 3, strlen(slash + 3) + 1);
    }
    return encoded;
}

char *format_time(struct pool *pool, const char *format, time_t when)
{
    struct tm parts;
    char text[64];
    return pool_copy(pool, text, strftime(text, sizeof text, format, gmtime_r(&when, &parts)));
}

bool parse_time(const char *text, const char *format, time_t *when)
{
    struct tm parts = {0};
    const char *end = text ? strptime(text, format, &parts) : NULL;
    *when = timegm(&parts);
    return end && !*end;
}

void nap(uint64_t milliseconds)
{
    while (milliseconds && !stopping) {
        uint64_t step = MIN(milliseconds, 50);
        usleep(step * 1000);
        milliseconds -= step;
    }
}

void set_stopping(bool now)
{
    stopping = now;
}

bool is_stopping(void)
{
    return stopping;
}
