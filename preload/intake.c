#include "preload/intake.h"

#include "core/base/intern.h"

#include <arpa/inet.h>
#include <inttypes.h>

enum { EXPECT_THRESHOLD = 1 << 20 };

static bool sends_a_body(const struct options *options)
{
    return options->method == METHOD_PUT || options->method == METHOD_POST;
}

enum verb intake_verb(const struct options *options)
{
    const char *custom = options->strings[STRING_CUSTOM_METHOD];
    if (options->no_body)
        return VERB_OTHER;
    if (options->method == METHOD_GET)
        return !custom || strcmp(custom, "GET") == 0 ? VERB_GET : VERB_OTHER;
    bool put = custom ? strcmp(custom, "PUT") == 0 : options->method == METHOD_PUT;
    return put && sends_a_body(options) ? VERB_PUT : VERB_OTHER;
}

const char *intake_header(const struct options *options, const char *name)
{
    for (const struct curl_slist *item = options->headers; item; item = item->next) {
        const char *line = item->data;
        if ((*line | 0x20) != *name)
            continue;
        size_t length = strlen(name);
        if (strncasecmp(line, name, length) == 0 && (line[length] == ':' || line[length] == ';'))
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

const char *intake_host(const struct options *options)
{
    const char *host = intake_header(options, "host");
    return host && *host ? host : NULL;
}

bool intake_looks_like_s3(const struct options *options, const struct url *url)
{
    const char *authorization = intake_header(options, "authorization");
    return options->libcurl_signs || (authorization && strncmp(authorization, "AWS", 3) == 0) ||
           memmem(url->query.start, url->query.length, "X-Amz-Signature=", 16);
}

// -1 if the header is absent or removed, -2 if it is no number.
static int64_t length_in(const struct options *options, const char *name)
{
    const char *value = intake_header(options, name);
    uint64_t length;
    if (!value || !*value)
        return -1;
    return number_take(&value, &length) && !value[strspn(value, " \t")] ? (int64_t)length : -2;
}

bool intake_measure_upload(struct job *job)
{
    const struct options *options = &job->handle->options;
    int64_t declared = length_in(options, "content-length");
    int64_t decoded = length_in(options, "x-amz-decoded-content-length");
    job->length = options->method == METHOD_PUT ? options->upload_size : options->fields_size;
    if (job->length < 0 && options->method == METHOD_POST && options->fields)
        job->length = job->memory.on_device ? 0 : (int64_t)strlen(options->fields);
    if (job->length < 0 && job->memory.buffer)
        job->length = declared >= 0 ? declared : (int64_t)job->memory.size;
    int64_t length = job->length >= 0 ? job->length : declared;
    job->payload = (uint64_t)(decoded >= 0 ? decoded : length >= 0 ? length : 0);
    if (decoded >= 0)
        return true;
    // Unless it is told not to, libcurl sends a body of unknown size in chunks, and S3 wants a length.
    const char *coding = intake_header(options, "transfer-encoding");
    bool chunked = coding ? *coding : job->length < 0;
    bool unstated = declared == -1 && intake_header(options, "content-length");
    return length >= 0 && !chunked && !unstated && (declared == -1 || declared == length);
}

bool intake_expects_continue(const struct job *job)
{
    const char *expect = intake_header(&job->handle->options, "expect");
    if (expect)
        return strcasestr(expect, "100-continue");
    // Before 8.1 libcurl asked for one on every upload from a callback.
    bool always = job->handle->curl->version < 0x080100 && job->handle->options.method == METHOD_PUT;
    return always || job->length < 0 || job->length > EXPECT_THRESHOLD;
}

bool intake_range(const struct options *options, struct extent *range, bool *closed)
{
    const char *header = intake_header(options, "range"), *option = options->strings[STRING_RANGE];
    if (header)
        *closed = strncasecmp(header, "bytes=", 6) == 0 && range_parse(header + 6, range);
    else
        *closed = option && range_parse(option, range);
    return header || option;
}

static void describe_list(struct text *route, char kind, const struct curl_slist *list)
{
    for (; list; list = list->next)
        text_format(route, "%c%s\n", kind, list->data);
}

uint64_t intake_route(const struct options *options)
{
    struct text route = {0};
    for (int which = STRING_ROUTE; which < STRING_COUNT; which++)
        if (options->strings[which])
            text_format(&route, "%d=%s\n", which, options->strings[which]);
    describe_list(&route, 'r', options->resolve);
    describe_list(&route, 'c', options->connect_to);
    if (options->sockopt)
        text_format(&route, "s%p,%p\n", (void *)options->sockopt, options->sockopt_data);
    if (options->ssl_context)
        text_format(&route, "t%p,%p\n", (void *)options->ssl_context, options->ssl_context_data);
    uint64_t number = route.length || route.failed ? intern(&route) : 0;
    text_free(&route);
    return number;
}

// A name that another handle, or an earlier transfer, has pinned may lead the program where it would not lead a leg.
static bool may_be_pinned_elsewhere(const struct job *job)
{
    const struct url *url = &job->target.url;
    if (!options_pin_endpoints() || *url->host.start == '[' ||
        strspn(url->host.start, "0123456789.") >= url->host.length)
        return false;
    for (const struct curl_slist *item = job->handle->options.resolve; item; item = item->next) {
        const char *host = item->data + (*item->data == '+'), *colon = strchr(host, ':');
        size_t length = colon ? (size_t)(colon++ - host) : 0;
        uint64_t port;
        bool names_it = length == url->host.length && strncasecmp(host, url->host.start, length) == 0;
        if ((names_it || (length == 1 && *host == '*')) && number_take(&colon, &port) && port == url_port(url))
            return false;
    }
    return true;
}

static int option_in_the_way(const struct job *job, bool leading)
{
    const struct options *options = &job->handle->options;
    int option = options_obstacle(options, leading);
    if (option)
        return option;
    if (options->upload_was_asked && options->method != METHOD_PUT)
        return CURLOPT_UPLOAD;
    if (options->parsed_url && options->strings[STRING_URL])
        return CURLOPT_CURLU;
    if (options->has_default_protocol && job->target.url.host.start == job->url)
        return CURLOPT_DEFAULT_PROTOCOL;
    if (job->target.upload && options->strings[STRING_RANGE])
        return CURLOPT_RANGE;
    if (options->libcurl_signs && intake_header(options, "authorization"))
        return CURLOPT_AWS_SIGV4;
    // Before 8.0 libcurl signs fields with a hash that it does not send, which S3 refuses.
    if (options->libcurl_signs && job->memory.is_fields && job->handle->curl->version < 0x080000 &&
        !intake_header(options, "x-amz-content-sha256"))
        return CURLOPT_AWS_SIGV4;
    return may_be_pinned_elsewhere(job) ? CURLOPT_RESOLVE : 0;
}

enum reason intake_screen(struct job *job, bool leading)
{
    const struct libcurl *curl = job->handle->curl;
    const struct options *options = &job->handle->options;
    int option = option_in_the_way(job, leading);
    if (option < 0)
        return REASON_MEMORY;
    if (option) {
        const struct curl_easyoption *known =
            curl->easy_option_by_id ? curl->easy_option_by_id((CURLoption)option) : NULL;
        job->detail = known ? known->name : NULL;
        return REASON_OPTION;
    }
    bool basic = options->strings[STRING_USER] && !options->libcurl_signs && !intake_header(options, "authorization");
    return basic ? REASON_SIGV2 : REASON_NONE;
}

// libcurl's forms: "Name: value", "Name;" for an empty value, and "Name:" to leave its own out.
static void add_line(struct headers *headers, const char *line)
{
    const char *mark = strchr(line, ':');
    if (!mark)
        mark = strchr(line, ';');
    if (!mark || mark == line)
        return;
    const char *value = mark + 1 + strspn(mark + 1, " \t\r\n");
    size_t length = strlen(value);
    while (length > 0 && (value[length - 1] == ' ' || value[length - 1] == '\t'))
        length--;
    if (*mark == ':' || length == 0)
        headers_add_span(headers, line, (size_t)(mark - line), *mark == ':' && length == 0 ? NULL : value, length);
}

static void add_default(struct headers *headers, const char *name, const char *prefix, const char *value)
{
    if (headers_find(headers, name))
        return;
    struct text text = {0};
    text_add(&text, prefix);
    text_add(&text, value);
    headers_add(headers, name, text_string(&text));
    headers->failed |= text.failed;
    text_free(&text);
}

void intake_original(const struct job *job, struct original *original)
{
    const struct options *options = &job->handle->options;
    const char *user = options->strings[STRING_USER];
    *original = (struct original){
        .target = job->target,
        .libcurl_key_id = !options->libcurl_signs ? NULL
                          : user                  ? user
                                                  : "",
        .length = job->payload,
        .decodes = options->decodes,
        .buffer = job->memory.use,
        .buffer_size = job->memory.size,
        .buffer_on_device = job->memory.on_device,
        .buffer_is_kept = !job->memory.is_fields,
    };
    struct headers *headers = &original->headers;
    for (const struct curl_slist *item = options->headers; item; item = item->next)
        add_line(headers, item->data);
    if (options->strings[STRING_RANGE])
        add_default(headers, "Range", "bytes=", options->strings[STRING_RANGE]);
    if (options->method == METHOD_POST)
        add_default(headers, "Content-Type", "", "application/x-www-form-urlencoded");
    if (job->target.upload && job->length >= 0) {
        char digits[24];
        (void)snprintf(digits, sizeof digits, "%" PRId64, job->length);
        add_default(headers, "Content-Length", "", digits);
    }
}
