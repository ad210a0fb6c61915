#include "preload/options.h"

#include "core/s3/target.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Options are numbered in order of arrival. Those up to this one, from libcurl 8.14, are handled here or are harmless.
enum { NEWEST_KNOWN_OPTION = 328, OPTION_NUMBERS = 10000 };

// These let the program choose the socket, change the bytes or their pace, or send the request somewhere else.
// clang-format off
#define ALWAYS_OBSTACLES(X) \
    X(CRLF) X(IGNORE_CONTENT_LENGTH) X(CONNECT_ONLY) X(MAX_SEND_SPEED_LARGE) X(MAX_RECV_SPEED_LARGE) \
    X(OPENSOCKETFUNCTION) X(CLOSESOCKETFUNCTION) X(LOCALPORT) X(TRANSFER_ENCODING) X(REQUEST_TARGET) \
    X(TRAILERFUNCTION) X(ALTSVC_CTRL) X(ALTSVC) X(HSTS_CTRL) X(HSTS) X(STREAM_DEPENDS) X(STREAM_DEPENDS_E) \
    X(XOAUTH2_BEARER)
// clang-format on
// libcurl acts on these before the body starts, so a download may still be taken over from there.
#define LEADING_OBSTACLES(X) \
    X(TIMECONDITION)         \
    X(MAXFILESIZE_LARGE) X(RESUME_FROM_LARGE) X(PREREQFUNCTION) X(RESOLVER_START_FUNCTION) X(IOCTLFUNCTION)
#define ROUTE_STRINGS(X) \
    X(PROXY) X(PRE_PROXY) X(NOPROXY) X(INTERFACE) X(UNIX_SOCKET_PATH) X(ABSTRACT_UNIX_SOCKET) X(DNS_SERVERS) X(DOH_URL)

#define OBSTACLE_BIT(name) OBSTACLE_##name,
#define ROUTE_INDEX(name) ROUTE_##name,
enum { ALWAYS_OBSTACLES(OBSTACLE_BIT) LEADING_OBSTACLES(OBSTACLE_BIT) OBSTACLE_COUNT };
enum { ROUTE_STRINGS(ROUTE_INDEX) ROUTE_COUNT };
_Static_assert(STRING_ROUTE + ROUTE_COUNT == STRING_COUNT && OBSTACLE_COUNT <= 32,
               "the tables have outgrown their room");

struct copied_fields {
    atomic_uint users;
    char bytes[];
};

static atomic_bool endpoints_are_pinned;

void options_init(struct options *options)
{
    memset(options, 0, offsetof(struct options, short_url));
    options->upload_size = options->fields_size = -1;
}

int options_obstacle(const struct options *options, bool leading)
{
#define OBSTACLE_OPTION(name) CURLOPT_##name,
    static const int obstacles[] = {ALWAYS_OBSTACLES(OBSTACLE_OPTION) LEADING_OBSTACLES(OBSTACLE_OPTION)};
    uint32_t bits = options->obstacles & (leading ? UINT32_MAX : (1U << OBSTACLE_TIMECONDITION) - 1);
    return bits ? obstacles[__builtin_ctz(bits)] : options->unknown_option;
}

bool options_pin_endpoints(void)
{
    return endpoints_are_pinned;
}

static void set_obstacle(struct options *options, unsigned bit, bool present)
{
    options->obstacles = (options->obstacles & ~(1U << bit)) | (uint32_t)present << bit;
}

// Programs set a URL for each request, so one of ordinary length is kept without an allocation.
static void set_string(struct options *options, enum option_string which, const char *string, size_t most)
{
    size_t length = string ? strnlen(string, most) : 0;
    bool fits = which == STRING_URL && length < sizeof options->short_url;
    char *copy = !string ? NULL : fits ? options->short_url : malloc(length + 1);
    if (copy)
        ((char *)memcpy(copy, string, length))[length] = '\0';
    if (options->strings_kept & 1U << which)
        free((char *)options->strings[which]);
    options->strings[which] = copy;
    options->strings_kept = (options->strings_kept & ~(1U << which)) | (unsigned)(copy && !fits) << which;
    if (string && !copy)
        options->unknown_option = -1;
}

static void set_fields(struct options *options, const char *fields)
{
    struct copied_fields *copied = options->copied_fields;
    options->fields = fields;
    if (!copied || fields == copied->bytes)
        return;
    options->copied_fields = NULL;
    if (--copied->users == 0)
        free(copied);
}

const char *options_copy_fields(struct options *options, const char *fields)
{
    const struct settings *settings = settings_get();
    if (!fields || settings->endpoint_count == 0 || options->fields_size < (curl_off_t)settings->min_size)
        return NULL;
    struct copied_fields *copied = malloc(sizeof *copied + (size_t)options->fields_size);
    if (!copied)
        return NULL;
    copied->users = 1;
    memcpy(copied->bytes, fields, (size_t)options->fields_size);
    set_fields(options, NULL);
    options->copied_fields = copied;
    return copied->bytes;
}

// An entry is [+]host:port:addresses. Its pin outlives the option, and reaches handles that share a DNS cache.
static bool pins_an_endpoint(const char *entry)
{
    const char *host = entry + (*entry == '+'), *colon = strchr(host, ':');
    uint64_t port;
    struct url url = {.host = {host, colon ? (size_t)(colon - host) : 0}};
    if (!colon++ || !number_take(&colon, &port))
        return false;
    url.port = (uint16_t)port;
    bool listed = endpoint_find(&url);
    url.https = true;
    return listed || endpoint_find(&url) || span_is(url.host, "*");
}

static bool set_resolve(struct options *options, const struct libcurl *curl, const struct curl_slist *entries)
{
    curl->slist_free_all(options->resolve);
    options->resolve = NULL;
    for (; entries; entries = entries->next) {
        if (pins_an_endpoint(entries->data))
            endpoints_are_pinned = true;
        struct curl_slist *longer = curl->slist_append(options->resolve, entries->data);
        if (!longer)
            return false;
        options->resolve = longer;
    }
    return true;
}

static void set_method(struct options *options, bool chosen, enum method method)
{
    options->method = chosen ? method : METHOD_GET;
    options->no_body &= !chosen;
}

static void set_fields_size(struct options *options, curl_off_t size)
{
    // libcurl drops a copy that has become too short.
    if (options->copied_fields && size > options->fields_size)
        set_fields(options, NULL);
    options->fields_size = size;
}

#define KEEP(name, member)                                            \
    case CURLOPT_##name:                                              \
        options->member = (__typeof__(options->member))value.pointer; \
        break;
#define KEEP_NUMBER(name, member, expression) \
    case CURLOPT_##name:                      \
        options->member = (expression);       \
        break;
#define KEEP_OBSTACLE(name)                                   \
    case CURLOPT_##name:                                      \
        set_obstacle(options, OBSTACLE_##name, value.offset); \
        break;
#define KEEP_ROUTE(name)                                                              \
    case CURLOPT_##name:                                                              \
        set_string(options, STRING_ROUTE + ROUTE_##name, value.pointer, PTRDIFF_MAX); \
        break;

static void record_body(struct options *options, CURLoption option, union option_value value)
{
    switch (option) {
    case CURLOPT_HTTPGET:
        if (value.number) {
            set_method(options, true, METHOD_GET);
            options->upload_was_asked = false;
        }
        break;
    case CURLOPT_NOBODY:
        if (value.number || options->method == METHOD_HEAD)
            set_method(options, value.number, METHOD_HEAD);
        options->no_body = value.number;
        break;
    case CURLOPT_UPLOAD:
    case CURLOPT_PUT:
        set_method(options, value.number, METHOD_PUT);
        options->upload_was_asked = value.number;
        break;
    case CURLOPT_POST:
        set_method(options, value.number, METHOD_POST);
        break;
    case CURLOPT_POSTFIELDS:
        set_fields(options, value.pointer);
        options->method = METHOD_POST;
        break;
    case CURLOPT_COPYPOSTFIELDS: // libcurl keeps this one, out of our reach
        set_fields(options, NULL);
        options->method = value.pointer ? METHOD_FORM : METHOD_POST;
        break;
    case CURLOPT_HTTPPOST:
    case CURLOPT_MIMEPOST:
        options->method = METHOD_FORM;
        break;
    default: // one of the two spellings of POSTFIELDSIZE
        set_fields_size(options, value.offset);
    }
}

void options_record(struct options *options, const struct libcurl *curl, CURLoption option, union option_value value)
{
    // clang-format off
    switch (option) {
    KEEP(CURLU, parsed_url) KEEP(HTTPHEADER, headers) KEEP(CONNECT_TO, connect_to)
    KEEP(WRITEFUNCTION, write) KEEP(READFUNCTION, read)
    KEEP(HEADERFUNCTION, header) KEEP(HEADERDATA, header_data)
    KEEP(SEEKFUNCTION, seek) KEEP(SEEKDATA, seek_data)
    KEEP(XFERINFOFUNCTION, transfer_info) KEEP(PROGRESSFUNCTION, progress) KEEP(XFERINFODATA, progress_data)
    KEEP(DEBUGFUNCTION, debug) KEEP(DEBUGDATA, debug_data)
    KEEP(SOCKOPTFUNCTION, sockopt) KEEP(SOCKOPTDATA, sockopt_data)
    KEEP(SSL_CTX_FUNCTION, ssl_context) KEEP(SSL_CTX_DATA, ssl_context_data)
    KEEP(ERRORBUFFER, error_buffer) KEEP(STDERR, error_stream)
    KEEP_NUMBER(PORT, port, value.number)
    KEEP_NUMBER(INFILESIZE, upload_size, value.number) KEEP_NUMBER(INFILESIZE_LARGE, upload_size, value.offset)
    KEEP_NUMBER(TIMEOUT_MS, timeout_ms, value.number < INT_MAX ? value.number : INT_MAX)
    KEEP_NUMBER(TIMEOUT, timeout_ms, value.number < INT_MAX / 1000 ? value.number * 1000 : INT_MAX)
    KEEP_NUMBER(LOW_SPEED_LIMIT, low_speed_limit, value.number)
    KEEP_NUMBER(ACCEPT_ENCODING, decodes, value.pointer)
    KEEP_NUMBER(DEFAULT_PROTOCOL, has_default_protocol, value.pointer)
    KEEP_NUMBER(VERBOSE, verbose, value.number) KEEP_NUMBER(NOPROGRESS, shows_progress, !value.number)
    KEEP_NUMBER(HEADER, head_in_body, value.number) KEEP_NUMBER(FAILONERROR, fails_on_error, value.number)
    ALWAYS_OBSTACLES(KEEP_OBSTACLE) LEADING_OBSTACLES(KEEP_OBSTACLE) ROUTE_STRINGS(KEEP_ROUTE)
    case CURLOPT_HTTPGET: case CURLOPT_NOBODY: case CURLOPT_UPLOAD: case CURLOPT_PUT: case CURLOPT_POST:
    case CURLOPT_POSTFIELDS: case CURLOPT_COPYPOSTFIELDS: case CURLOPT_HTTPPOST: case CURLOPT_MIMEPOST:
    case CURLOPT_POSTFIELDSIZE: case CURLOPT_POSTFIELDSIZE_LARGE:
            // clang-format on
            record_body(options, option, value);
        break;
    case CURLOPT_WRITEDATA:
        options->write_data = value.pointer;
        options->has_write_data = true;
        break;
    case CURLOPT_READDATA:
        options->read_data = value.pointer;
        options->has_read_data = true;
        break;
    case CURLOPT_URL:
        set_string(options, STRING_URL, value.pointer, PTRDIFF_MAX);
        break;
    case CURLOPT_CUSTOMREQUEST:
        set_string(options, STRING_CUSTOM_METHOD, value.pointer, PTRDIFF_MAX);
        break;
    case CURLOPT_RANGE:
        set_string(options, STRING_RANGE, value.pointer, PTRDIFF_MAX);
        break;
    case CURLOPT_AWS_SIGV4:
        set_string(options, STRING_SIGNING, value.pointer, PTRDIFF_MAX);
        options->libcurl_signs = value.pointer;
        break;
    case CURLOPT_USERPWD:
    case CURLOPT_USERNAME:
        set_string(options, STRING_USER, value.pointer, value.pointer ? strcspn(value.pointer, ":") : 0);
        break;
    case CURLOPT_RESOLVE:
        if (!set_resolve(options, curl, value.pointer))
            options->unknown_option = -1;
        break;
    case CURLOPT_MAXFILESIZE:
        set_obstacle(options, OBSTACLE_MAXFILESIZE_LARGE, value.number);
        break;
    case CURLOPT_RESUME_FROM:
        set_obstacle(options, OBSTACLE_RESUME_FROM_LARGE, value.number);
        break;
    default:
        if (option % OPTION_NUMBERS > NEWEST_KNOWN_OPTION && value.offset)
            options->unknown_option = (int)option;
    }
}

void options_restore_write(const struct options *options, const struct libcurl *curl, CURL *easy)
{
    curl->easy_setopt(easy, CURLOPT_WRITEFUNCTION, options->write);
    curl->easy_setopt(easy, CURLOPT_WRITEDATA, options->has_write_data ? options->write_data : stdout);
}

void options_restore_header(const struct options *options, const struct libcurl *curl, CURL *easy)
{
    curl->easy_setopt(easy, CURLOPT_HEADERFUNCTION, options->header);
    curl->easy_setopt(easy, CURLOPT_HEADERDATA, options->header_data);
}

bool options_copy(struct options *copy, const struct options *options, const struct libcurl *curl)
{
    *copy = *options;
    memset(copy->strings, 0, sizeof copy->strings);
    copy->strings_kept = 0;
    copy->resolve = NULL;
    if (copy->copied_fields)
        copy->copied_fields->users++;
    if (copy->buffer)
        buffer_retain(copy->buffer);
    for (enum option_string which = 0; which < STRING_COUNT; which++)
        set_string(copy, which, options->strings[which], PTRDIFF_MAX);
    if (curl->version < COPIES_SIGNING_OPTION)
        set_string(copy, STRING_SIGNING, NULL, 0);
    return set_resolve(copy, curl, options->resolve);
}

void options_free(struct options *options, const struct libcurl *curl)
{
    for (unsigned kept = options->strings_kept; kept; kept &= kept - 1)
        free((char *)options->strings[__builtin_ctz(kept)]);
    if (options->resolve)
        curl->slist_free_all(options->resolve);
    if (options->buffer)
        buffer_release(options->buffer);
    set_fields(options, NULL);
}
