#include "core/auth/canonical.h"

#include "core/base/hex.h"
#include "core/base/words.h"

#include <stdlib.h>
#include <string.h>

#define EMPTY_PAYLOAD_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define WHITE_SPACE " \t\r\n"

static int compare_names(const char *a, const char *b)
{
    for (; *a && ascii_lower(*a) == ascii_lower(*b); a++)
        b++;
    return (unsigned char)ascii_lower(*a) - (unsigned char)ascii_lower(*b);
}

bool canonical_names_include(const char *names, const char *name)
{
    for (;; names++) {
        const char *rest = name;
        for (; *rest && *rest != ';' && ascii_lower(*rest) == *names; rest++)
            names++;
        if (!*rest && (*names == ';' || !*names))
            return true;
        names = strchr(names, ';');
        if (!names)
            return false;
    }
}

static bool is_unreserved(char byte)
{
    return (ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' ||
           byte == '.' || byte == '_' || byte == '~';
}

// Decodes and encodes again. A plus sign is a space in a query, and itself in a path.
static void add_encoded(struct text *out, const char *from, const char *end, bool in_path)
{
    while (from < end) {
        char byte = *from++;
        int escaped = byte == '%' && end - from >= 2 ? hex_byte(from) : -1;
        if (escaped >= 0) {
            byte = (char)escaped;
            from += 2;
        } else if (byte == '+' && !in_path) {
            byte = ' ';
        }
        if (is_unreserved(byte) || (byte == '/' && in_path))
            text_append(out, &byte, 1);
        else
            text_format(out, "%%%02X", (unsigned char)byte);
    }
}

static void add_path(struct text *out, const char *path, bool as_sent)
{
    if (!*path)
        text_add(out, "/");
    else if (as_sent)
        text_add(out, path);
    else
        add_encoded(out, path, path + strlen(path), true);
}

static const char *value_after(const char *name)
{
    return name + strlen(name) + 1;
}

static int compare_parameters(const void *a, const void *b, void *strings)
{
    const char *first = (char *)strings + *(const size_t *)a, *second = (char *)strings + *(const size_t *)b;
    int order = strcmp(first, second);
    return order ? order : strcmp(value_after(first), value_after(second));
}

// Appends the name and the value, each terminated.
static void encode_parameter(struct text *strings, const char *start, const char *end)
{
    const char *equals = memchr(start, '=', (size_t)(end - start));
    add_encoded(strings, start, equals ? equals : end, false);
    text_append(strings, "", 1);
    add_encoded(strings, equals ? equals + 1 : end, end, false);
    text_append(strings, "", 1);
}

static void add_canonical_query(struct text *out, const char *query)
{
    struct text strings = {0};
    size_t starts[MOST_QUERY_PARAMETERS], count = 0;
    for (const char *end; *(query += strspn(query, "&")) && count < COUNT(starts); query = end) {
        end = strchrnul(query, '&');
        starts[count++] = strings.length;
        encode_parameter(&strings, query, end);
    }
    out->failed |= strings.failed || *query;
    if (strings.data && !out->failed) {
        qsort_r(starts, count, sizeof *starts, compare_parameters, strings.data);
        for (size_t i = 0; i < count; i++)
            text_format(out, "%s%s=%s", i ? "&" : "", strings.data + starts[i], value_after(strings.data + starts[i]));
    }
    text_free(&strings);
}

static void add_name(struct text *out, const char *name)
{
    size_t start = out->length;
    text_add(out, name);
    for (size_t i = start; i < out->length; i++)
        out->data[i] = ascii_lower(out->data[i]);
}

// Trimmed, with each run of white space as one space.
static void add_value(struct text *out, const char *value)
{
    for (value += strspn(value, WHITE_SPACE); *value;) {
        size_t word = strcspn(value, WHITE_SPACE);
        text_append(out, value, word);
        value += word + strspn(value + word, WHITE_SPACE);
        if (*value)
            text_add(out, " ");
    }
}

// Repeats of a name keep their order.
static int compare_headers(const void *a, const void *b)
{
    const struct header *first = *(const struct header *const *)a, *second = *(const struct header *const *)b;
    int order = compare_names(first->name, second->name);
    return order ? order : (first > second) - (first < second);
}

static void add_headers(struct text *out, struct text *names, const struct header **headers, size_t count)
{
    qsort(headers, count, sizeof *headers, compare_headers);
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && compare_names(headers[i - 1]->name, headers[i]->name) == 0) {
            text_add(out, ",");
        } else {
            text_add(names, i ? ";" : "");
            add_name(names, headers[i]->name);
            text_add(out, "\n");
            add_name(out, headers[i]->name);
            text_add(out, ":");
        }
        add_value(out, headers[i]->value);
    }
}

bool canonical_request(const struct signed_request *request, struct canonical_form form,
                       bool (*covers)(const char *name, const char *program_names), const char *program_names,
                       struct text *canonical, struct text *names)
{
    const struct header *covered[MOST_SIGNED_HEADERS];
    size_t count = 0;
    for (size_t i = 0; i < request->headers->count; i++) {
        const struct header *header = &request->headers->items[i];
        if (!header->value || !covers(header->name, program_names))
            continue;
        if (count == COUNT(covered) || strchr(header->name, ';'))
            return false;
        covered[count++] = header;
    }
    text_add(canonical, request->method);
    text_add(canonical, "\n");
    add_path(canonical, request->path, form.path_as_sent);
    text_add(canonical, "\n");
    if (form.query_as_sent)
        text_add(canonical, request->query);
    else
        add_canonical_query(canonical, request->query);
    add_headers(canonical, names, covered, count);
    const char *payload_hash = headers_get(request->headers, "x-amz-content-sha256");
    text_format(canonical, "\n\n%s\n%s", text_string(names), payload_hash ? payload_hash : EMPTY_PAYLOAD_HASH);
    return !canonical->failed && !names->failed;
}
