#include "tests/programs/sign.h"

#include "tests/programs/digest.h"
#include "tests/programs/must.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Names and values, sorted by name; equal names keep their order.
struct pairs {
    struct pair {
        char *name, *value;
    } items[40];
    size_t count;
};

// Takes both strings.
static void pairs_add(struct pairs *pairs, char *name, char *value)
{
    MUST(pairs->count < COUNT(pairs->items));
    size_t at = pairs->count++;
    for (; at > 0 && strcmp(pairs->items[at - 1].name, name) > 0; at--)
        pairs->items[at] = pairs->items[at - 1];
    pairs->items[at].name = name;
    pairs->items[at].value = value;
}

static const char *pairs_find(const struct pairs *pairs, const char *name, const char *fallback)
{
    for (size_t i = 0; i < pairs->count; i++)
        if (strcmp(pairs->items[i].name, name) == 0)
            return pairs->items[i].value;
    return fallback;
}

static bool pairs_repeats(const struct pairs *pairs, size_t i)
{
    return i > 0 && i < pairs->count && strcmp(pairs->items[i].name, pairs->items[i - 1].name) == 0;
}

static void pairs_free(struct pairs *pairs)
{
    for (size_t i = 0; i < pairs->count; i++) {
        free(pairs->items[i].name);
        free(pairs->items[i].value);
    }
}

// Decodes a piece of a URL and encodes it in the one way that S3 signs.
static char *recoded(const char *text, size_t length, const char *also_kept)
{
    char *result = calloc(3, length + 1);
    MUST(result);
    char *end = result;
    for (size_t i = 0; i < length; i++) {
        int byte = (unsigned char)text[i];
        if (byte == '%' && i + 2 < length) {
            byte = (int)strtol((char[]){text[i + 1], text[i + 2], 0}, NULL, 16);
            i += 2;
        }
        bool kept = isalnum(byte) || strchr("-._~", byte) || strchr(also_kept, byte);
        end += snprintf(end, 4, kept ? "%c" : "%%%02X", byte);
    }
    return result;
}

static char *squeezed(const char *value)
{
    char *result = formatted("%s", value);
    char *end = result;
    for (const char *at = value + strspn(value, " "); *at; at++)
        if (*at != ' ' || (at[1] && at[1] != ' '))
            *end++ = *at;
    *end = 0;
    return result;
}

// "Name:" removes a header and "Name;" sends an empty one.
static void collect_headers(struct pairs *headers, const struct request *request)
{
    for (const struct curl_slist *line = request->headers; line; line = line->next) {
        size_t length = strcspn(line->data, ":;");
        if (line->data[length] == ':' && !line->data[length + 1])
            continue;
        char *name = formatted("%.*s", (int)length, line->data);
        for (size_t i = 0; i < length; i++)
            name[i] = (char)tolower(name[i]);
        pairs_add(headers, name, squeezed(line->data + length + 1));
    }
    if (pairs_find(headers, "host", NULL))
        return;
    // libcurl leaves a default port out of the Host header.
    char *host = formatted("%s", request->authority);
    char *port = strrchr(host, ':');
    if (port && strcmp(port, ":80") == 0)
        *port = 0;
    pairs_add(headers, formatted("host"), host);
}

static void print_headers(FILE *out, const struct pairs *headers, const char *prefix)
{
    for (size_t i = 0; i < headers->count; i++) {
        const struct pair *header = &headers->items[i];
        if (strncmp(header->name, prefix, strlen(prefix)) != 0)
            continue;
        if (!pairs_repeats(headers, i))
            fprintf(out, "%s:", header->name);
        fprintf(out, "%s%c", header->value, pairs_repeats(headers, i + 1) ? ',' : '\n');
    }
}

static char *header_names(const struct pairs *headers)
{
    char *names = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&names, &length);
    MUST(out);
    for (size_t i = 0; i < headers->count; i++)
        if (!pairs_repeats(headers, i))
            fprintf(out, "%s%s", i ? ";" : "", headers->items[i].name);
    MUST(fclose(out) == 0);
    return names;
}

static void print_query(FILE *out, const char *query)
{
    struct pairs parameters = {0};
    for (const char *at = query ? query : ""; *at; at += *at == '&') {
        size_t length = strcspn(at, "&");
        size_t name = strcspn(at, "=&");
        size_t value = name + (name < length);
        pairs_add(&parameters, recoded(at, name, ""), recoded(at + value, length - value, ""));
        at += length;
    }
    for (size_t i = 0; i < parameters.count; i++)
        fprintf(out, "%s%s=%s", i ? "&" : "", parameters.items[i].name, parameters.items[i].value);
    pairs_free(&parameters);
}

static struct digest_text canonical_hash(const struct request *request, const struct pairs *headers, const char *names)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    MUST(out);
    char *path = recoded(request->path, strlen(request->path), "/");
    fprintf(out, "%s\n%s\n", request->method, path);
    print_query(out, request->query);
    fputc('\n', out);
    print_headers(out, headers, "");
    fprintf(out, "\n%s\n%s", names, pairs_find(headers, "x-amz-content-sha256", "UNSIGNED-PAYLOAD"));
    MUST(fclose(out) == 0);
    struct digest_text hash = digest_hex(digest_of("sha256", text, length));
    free(path);
    free(text);
    return hash;
}

static struct digest_text signature(const char *secret, const char *stamp, const char *scope, const char *hash)
{
    char *first_key = formatted("AWS4%s", secret);
    char *day = formatted("%.8s", stamp);
    char *message = formatted("AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope, hash);
    struct digest key = digest_hmac("sha256", first_key, strlen(first_key), day);
    const char *steps[] = {SIGN_REGION, "s3", "aws4_request", message};
    for (size_t i = 0; i < COUNT(steps); i++)
        key = digest_hmac("sha256", key.bytes, key.length, steps[i]);
    free(first_key);
    free(day);
    free(message);
    return digest_hex(key);
}

static void add_presigning_query(struct request *request, const char *access, const char *stamp, const char *scope,
                                 const char *names)
{
    char *plain = formatted("X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=%s/%s&X-Amz-Date=%s"
                            "&X-Amz-Expires=900&X-Amz-SignedHeaders=%s",
                            access, scope, stamp, names);
    char *query = recoded(plain, strlen(plain), "=&");
    request_add_query(request, query);
    free(query);
    free(plain);
}

static void sign_v4(struct request *request, const struct spec *spec, const struct tm *now)
{
    bool presigned = is(spec->sign, "presigned");
    char stamp[20];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", now);
    if (!presigned)
        request_add_header(request, "x-amz-date: %s", stamp);
    struct pairs headers = {0};
    collect_headers(&headers, request);
    char *names = header_names(&headers);
    char *scope = formatted("%.8s/" SIGN_REGION "/s3/aws4_request", stamp);
    if (presigned)
        add_presigning_query(request, spec->access, stamp, scope, names);
    struct digest_text result = signature(spec->secret, stamp, scope, canonical_hash(request, &headers, names).text);
    if (presigned) {
        char *parameter = formatted("X-Amz-Signature=%s", result.text);
        request_add_query(request, parameter);
        free(parameter);
    } else {
        request_add_header(request, "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                           spec->access, scope, names, result.text);
    }
    free(scope);
    free(names);
    pairs_free(&headers);
}

// Enough for path-style requests whose query holds only subresources, in order.
static void sign_v2(struct request *request, const struct spec *spec, const struct tm *now)
{
    char date[40];
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", now);
    request_add_header(request, "x-amz-date: %s", date);
    struct pairs headers = {0};
    collect_headers(&headers, request);
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    MUST(out);
    fprintf(out, "%s\n%s\n%s\n\n", request->method, pairs_find(&headers, "content-md5", ""),
            pairs_find(&headers, "content-type", ""));
    print_headers(out, &headers, "x-amz-");
    fprintf(out, "%s%s%s", request->path, request->query ? "?" : "", request->query ? request->query : "");
    MUST(fclose(out) == 0);
    request_add_header(request, "Authorization: AWS %s:%s", spec->access,
                       digest_base64(digest_hmac("sha1", spec->secret, strlen(spec->secret), text)).text);
    free(text);
    pairs_free(&headers);
}

void sign_request(struct request *request, const struct spec *spec)
{
    time_t seconds = time(NULL);
    struct tm now;
    gmtime_r(&seconds, &now);
    if (is(spec->sign, "program") || is(spec->sign, "presigned"))
        sign_v4(request, spec, &now);
    else if (is(spec->sign, "v2"))
        sign_v2(request, spec, &now);
}
