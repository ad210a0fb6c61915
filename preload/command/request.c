#include "preload/command/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/process.h"
#include "core/checksum/crc.h"
#include "core/s3/url.h"
#include "core/s3/xml.h"
#include "preload/command/libcurl.h"
#include "preload/command/output.h"

enum { CONNECT_SECONDS = 10, TOTAL_SECONDS = 60, LONGEST_BODY = 4 * MIB };

struct pattern {
    uint64_t offset, size;
};

static size_t read_pattern(char *into, size_t size, size_t count, void *state)
{
    struct pattern *pattern = state;
    size_t length = MIN(size * count, pattern->size - pattern->offset);
    for (size_t index = 0; index < length; index++)
        into[index] = (char)(pattern->offset++ % 251);
    return length;
}

static size_t keep_body(char *bytes, size_t size, size_t count, void *state)
{
    struct reply *reply = state;
    text_append(&reply->body, bytes, size * count);
    return reply->body.failed || reply->body.length > LONGEST_BODY ? 0 : size * count;
}

static size_t keep_version(char *line, size_t size, size_t count, void *state)
{
    static const char name[] = "x-amz-version-id:";
    struct reply *reply = state;
    OWNED char *copy = format_new("%.*s", (int)(size * count), line);
    if (strncasecmp(copy, name, strlen(name)) == 0)
        sscanf(copy + strlen(name), "%255s", reply->version);
    return size * count;
}

static const char *first_variable(const char *name, const char *other, const char *fallback)
{
    const char *value = getenv(name), *other_value = getenv(other);
    return value && *value ? value : other_value && *other_value ? other_value : fallback;
}

bool credentials_for_requests(struct credentials *found)
{
    const char *key_id = getenv("AWS_ACCESS_KEY_ID");
    if (!key_id || !*key_id)
        return credentials_default(found);
    // Never another identity than the one that the environment names.
    if (getenv("AWS_SECRET_ACCESS_KEY") && credentials_default(found) && !*found->items->profile)
        return true;
    credentials_free(found);
    credentials_find(key_id, found);
    return found->count > 0;
}

static struct curl_slist *set_identity(const struct doctor_curl *curl, CURL *handle)
{
    struct curl_slist *headers = curl->curl_slist_append(NULL, "x-amz-content-sha256: UNSIGNED-PAYLOAD");
    struct credentials found = {0};
    if (credentials_for_requests(&found)) {
        OWNED char *scope =
            format_new("aws:amz:%s:s3", first_variable("AWS_REGION", "AWS_DEFAULT_REGION", "us-east-1"));
        OWNED char *token = format_new("x-amz-security-token: %s", found.items->session_token);
        curl->curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, scope);
        curl->curl_easy_setopt(handle, CURLOPT_USERNAME, found.items->key_id);
        curl->curl_easy_setopt(handle, CURLOPT_PASSWORD, found.items->secret);
        if (*found.items->session_token)
            headers = curl->curl_slist_append(headers, token);
    }
    credentials_free(&found);
    curl->curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    const char *authorities = first_variable("AWS_CA_BUNDLE", "CURL_CA_BUNDLE", getenv("SSL_CERT_FILE"));
    if (authorities && *authorities)
        curl->curl_easy_setopt(handle, CURLOPT_CAINFO, authorities);
    return headers;
}

static void set_method(const struct doctor_curl *curl, CURL *handle, const char *method, struct pattern *pattern)
{
    if (strcmp(method, "GET") == 0) {
        OWNED char *range = format_new("0-%" PRIu64, pattern->size - 1);
        curl->curl_easy_setopt(handle, CURLOPT_RANGE, range);
        return;
    }
    if (strcmp(method, "PUT") != 0)
        curl->curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, method);
    if (strcmp(method, "DELETE") == 0)
        return;
    curl->curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
    curl->curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)pattern->size);
    curl->curl_easy_setopt(handle, CURLOPT_READFUNCTION, read_pattern);
    curl->curl_easy_setopt(handle, CURLOPT_READDATA, pattern);
}

// The code alone: a server's message may quote the signature or the token.
static void note_refusal(struct reply *reply)
{
    struct text code = {0};
    xml_find(&reply->body, "Error/Code", &code);
    snprintf(reply->code, sizeof reply->code, "%s", text_string(&code));
    snprintf(reply->error, sizeof reply->error, "HTTP %ld%s%s", reply->status, *reply->code ? " " : "", reply->code);
    text_free(&code);
}

void request_send(const char *method, const char *url, uint64_t size, struct reply *reply)
{
    *reply = (struct reply){0};
    const struct doctor_curl *curl = doctor_curl();
    CURL *handle = curl ? curl->curl_easy_init() : NULL;
    if (!handle) {
        snprintf(reply->error, sizeof reply->error, "libcurl could not be started");
        return;
    }
    char message[CURL_ERROR_SIZE] = "";
    struct pattern pattern = {.size = size};
    struct curl_slist *headers = set_identity(curl, handle);
    set_method(curl, handle, method, &pattern);
    curl->curl_easy_setopt(handle, CURLOPT_URL, url);
    curl->curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl->curl_easy_setopt(handle, CURLOPT_TIMEOUT, (long)TOTAL_SECONDS);
    curl->curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, message);
    curl->curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_body);
    curl->curl_easy_setopt(handle, CURLOPT_WRITEDATA, reply);
    curl->curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, keep_version);
    curl->curl_easy_setopt(handle, CURLOPT_HEADERDATA, reply);
    CURLcode result = curl->curl_easy_perform(handle);
    if (result == CURLE_OK)
        curl->curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &reply->status);
    else
        snprintf(reply->error, sizeof reply->error, "%s", *message ? message : curl->curl_easy_strerror(result));
    if (result == CURLE_OK && !reply_is_success(reply))
        note_refusal(reply);
    curl->curl_easy_cleanup(handle);
    curl->curl_slist_free_all(headers);
}

bool reply_is_success(const struct reply *reply)
{
    return reply->status / 100 == 2;
}

uint32_t reply_crc(const struct reply *reply)
{
    return (uint32_t)crc_update(CRC_32C, 0, text_string(&reply->body), reply->body.length);
}

char *url_with_query(const char *url, const char *before, const char *value)
{
    struct text escaped = {0};
    query_add_escaped(&escaped, value);
    char *whole = format_new("%s?%s%s", url, before, text_string(&escaped));
    text_free(&escaped);
    return whole;
}
