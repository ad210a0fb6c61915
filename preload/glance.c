#include "preload/glance.h"

#include "core/base/report.h"
#include "preload/intake.h"
#include "preload/program.h"
#include "preload/relay.h"

static size_t on_header(char *line, size_t size, size_t count, void *data)
{
    return options_write_header(&((struct handle *)data)->options, line, size * count);
}

static size_t on_body(char *bytes, size_t size, size_t count, void *data)
{
    struct handle *handle = data;
    if (handle->glance == GLANCE_WAITING) {
        handle->glance = GLANCE_TAKEN;
        if (handle_stated_length(handle) >= (curl_off_t)settings_get()->min_size)
            job_begin_late(handle);
    }
    return handle->job ? relay_body(bytes, size, count, handle->job)
                       : options_write(&handle->options, bytes, size * count);
}

// Without a header callback libcurl gives the head to the write callback, with the program's pointer in place of ours.
static void guard_head(struct handle *handle)
{
    handle->glance_guards_head = true;
    HANDLE_SET(handle, HEADERFUNCTION, on_header);
    HANDLE_SET(handle, HEADERDATA, handle);
}

// A program asks one server many times, so each thread keeps its last answer.
static const struct endpoint_setting *endpoint_of(const char *string)
{
    static __thread struct {
        char origin[96]; // up to and with the path's slash
        size_t length;
        const struct endpoint_setting *endpoint;
    } last;
    if (last.length > 0 && strncmp(string, last.origin, last.length) == 0)
        return last.endpoint;
    struct url url;
    if (!url_split(string, &url))
        return NULL;
    size_t length = (size_t)(url.path.start - string) + 1;
    last.endpoint = endpoint_find(&url);
    last.endpoint = last.endpoint && url.https && !last.endpoint->cleartext ? NULL : last.endpoint;
    last.length = length <= sizeof last.origin ? length : 0;
    memcpy(last.origin, string, last.length);
    return last.endpoint;
}

enum outlook { OUTLOOK_OPEN, OUTLOOK_LARGE, OUTLOOK_DECLINED };

// What the bucket's earlier objects suggest for a whole download.
static enum outlook outlook_of(const struct options *options, const struct endpoint_setting *endpoint)
{
    struct target target = {.endpoint = endpoint};
    if (!buckets_expect_large() || !url_split(options->strings[STRING_URL], &target.url) ||
        !target_locate(&target, intake_host(options)))
        return OUTLOOK_OPEN;
    target.route = intake_route(options);
    struct bucket *bucket = bucket_get(&target, false);
    enum outlook outlook = OUTLOOK_OPEN;
    if (bucket && bucket_likely_size(bucket))
        outlook = bucket_resting(bucket, FACET_GET, 0) ? OUTLOOK_DECLINED : OUTLOOK_LARGE;
    bucket_put(bucket);
    return outlook;
}

static bool glance_at_download(struct handle *handle, const struct endpoint_setting *endpoint)
{
    const struct options *options = &handle->options;
    struct extent range;
    bool closed, ranged = intake_range(options, &range, &closed);
    if (closed)
        return range.end - range.first < settings_get()->min_size;
    enum outlook outlook = ranged ? OUTLOOK_OPEN : outlook_of(options, endpoint);
    if (outlook != OUTLOOK_OPEN)
        return outlook == OUTLOOK_DECLINED;
    // The head is read back from libcurl if it is needed, which takes version 7.83.
    if (options->head_in_body || !handle->curl->easy_nextheader)
        return false;
    if (!handle_is_genuine(handle))
        return true;
    handle->glance = GLANCE_WAITING;
    HANDLE_SET(handle, WRITEFUNCTION, on_body);
    HANDLE_SET(handle, WRITEDATA, handle);
    if (options->header_data && !options->header)
        guard_head(handle);
    return true;
}

bool glance_suffices(struct handle *handle)
{
    const struct options *options = &handle->options;
    const struct settings *settings = settings_get();
    if (options->buffer || (options->fields && address_is_on_device(options->fields)))
        return false;
    enum verb verb = intake_verb(options);
    if (verb == VERB_OTHER)
        return true;
    const char *url = options->strings[STRING_URL];
    if (settings->mode == MODE_REQUIRE || report_wanted() || options->parsed_url || options->port || !url)
        return false;
    const struct endpoint_setting *endpoint = settings->broken || settings->mode == MODE_OFF ? NULL : endpoint_of(url);
    if (!endpoint)
        return true;
    if (verb == VERB_GET)
        return glance_at_download(handle, endpoint);
    curl_off_t size = options->method == METHOD_PUT ? options->upload_size : options->fields_size;
    return size >= 0 && (uint64_t)size < settings->min_size;
}

bool is_whole_download_from_endpoint(const struct options *options)
{
    struct extent range;
    bool closed;
    const char *url = options->strings[STRING_URL];
    return intake_verb(options) == VERB_GET && url && endpoint_of(url) && !intake_range(options, &range, &closed);
}

bool glance_intercepts(struct handle *handle, CURLoption option)
{
    // The handle no longer describes the request that is under way.
    if (option == CURLOPT_URL || option == CURLOPT_CURLU || option == CURLOPT_PORT || option == CURLOPT_HTTPHEADER)
        handle->glance = GLANCE_TAKEN;
    if (option != CURLOPT_HEADERFUNCTION && option != CURLOPT_HEADERDATA)
        return option == CURLOPT_WRITEFUNCTION || option == CURLOPT_WRITEDATA;
    guard_head(handle);
    return true;
}

void glance_restore_on(const struct handle *handle, CURL *easy)
{
    options_restore_write(&handle->options, handle->curl, easy);
    if (handle->glance_guards_head)
        options_restore_header(&handle->options, handle->curl, easy);
}

void glance_end(struct handle *handle)
{
    if (handle->glance == GLANCE_OFF)
        return;
    glance_restore_on(handle, handle_easy(handle));
    handle->glance = GLANCE_OFF;
    handle->glance_guards_head = false;
}
