// The hooks that ask about a transfer, answered as if libcurl had run all of it on the program's handle.
#include "preload/program.h"

#include <stdarg.h>
#include <sys/param.h>

// The bytes that reached the program, where libcurl is new enough to count them.
enum { INFO_SIZE_DELIVERED = CURLINFO_OFF_T + 71 };
// libcurl sets it in every origin, so that programs test bits and not equality.
enum {
    RESERVED_ORIGIN = 1 << 27,
    ALL_ORIGINS = CURLH_HEADER | CURLH_TRAILER | CURLH_CONNECT | CURLH_1XX | CURLH_PSEUDO
};

static struct shunt *answering(const struct handle *handle)
{
    struct shunt *shunt = handle && handle->job ? handle->job->shunt : NULL;
    return shunt && shunt->answers ? shunt : NULL;
}

// How many lines of the final head, the status line included, the program has been given or is being given.
static size_t lines_seen(const struct shunt *shunt)
{
    size_t seen = shunt->head_lines_given + shunt->line_is_half_given, interim = shunt->continues ? 2 : 0;
    return seen > interim ? seen - interim : 0;
}

static struct headers headers_seen(const struct shunt *shunt)
{
    size_t lines = lines_seen(shunt);
    return (struct headers){shunt->response.headers.items, MIN(shunt->response.headers.count, lines ? lines - 1 : 0), 0,
                            false};
}

static bool put_number(CURLINFO info, void *into, int64_t value, double scale)
{
    if ((info & CURLINFO_TYPEMASK) == CURLINFO_DOUBLE)
        *(double *)into = (double)value * scale;
    else
        *(curl_off_t *)into = value;
    return true;
}

static bool answer_progress(const struct job *job, CURLINFO info, void *into)
{
    const struct shunt *shunt = job->shunt;
    micros duration = MAX(job->phase == JOB_DONE ? shunt->duration : clock_now() - job->began, 1);
    switch ((int)info) {
    case INFO_SIZE_DELIVERED:
        return job->handle->curl->easy_getinfo(handle_easy(job->handle), info, into) == CURLE_OK &&
               put_number(info, into, (int64_t)shunt->received, 1);
    case CURLINFO_SIZE_DOWNLOAD:
    case CURLINFO_SIZE_DOWNLOAD_T:
        return put_number(info, into, (int64_t)shunt->received, 1);
    case CURLINFO_SIZE_UPLOAD:
    case CURLINFO_SIZE_UPLOAD_T:
        return put_number(info, into, (int64_t)program_sent(job), 1);
    case CURLINFO_SPEED_DOWNLOAD:
    case CURLINFO_SPEED_DOWNLOAD_T:
        return put_number(info, into, (int64_t)((double)shunt->received * SECOND / (double)duration), 1);
    case CURLINFO_SPEED_UPLOAD:
    case CURLINFO_SPEED_UPLOAD_T:
        return put_number(info, into, (int64_t)((double)program_sent(job) * SECOND / (double)duration), 1);
    case CURLINFO_TOTAL_TIME:
    case CURLINFO_TOTAL_TIME_T:
        return put_number(info, into, duration, 1.0 / SECOND);
    case CURLINFO_CONTENT_LENGTH_DOWNLOAD:
    case CURLINFO_CONTENT_LENGTH_DOWNLOAD_T:
        return put_number(info, into, shunt->receive_total, 1);
    default:
        return false;
    }
}

static bool put_string(void *into, const char *string)
{
    *(const char **)into = string;
    return true;
}

static const char *effective_url(const struct job *job)
{
    struct text *url = &job->shunt->effective_url;
    if (url->length == 0) {
        url_add_origin(url, &job->target.url);
        text_add(url, job->target.url.path.start);
    }
    return url->failed ? job->url : text_string(url);
}

static const char *scheme(const struct job *job)
{
    if (job->handle->curl->version < 0x080900)
        return job->target.url.https ? "HTTPS" : "HTTP";
    return job->target.url.https ? "https" : "http";
}

// Newer libcurls count the body too.
static uint64_t request_size(const struct job *job)
{
    return job->shunt->request_size + (job->handle->curl->version >= 0x080700 ? program_sent(job) : 0);
}

static bool answer_head(const struct job *job, CURLINFO info, void *into)
{
    const struct shunt *shunt = job->shunt;
    struct headers seen = headers_seen(shunt);
    bool interim = shunt->continues && (shunt->head_lines_given || shunt->line_is_half_given);
    switch (info) {
    case CURLINFO_RESPONSE_CODE:
        return put_number(info, into, lines_seen(shunt) ? shunt->response.status : interim ? 100 : 0, 1);
    case CURLINFO_HEADER_SIZE:
        return put_number(info, into, (int64_t)shunt->head_size, 1);
    case CURLINFO_REQUEST_SIZE:
        return put_number(info, into, (int64_t)request_size(job), 1);
    case CURLINFO_CONTENT_LENGTH_UPLOAD:
    case CURLINFO_CONTENT_LENGTH_UPLOAD_T:
        if (!job->target.upload && shunt->witness)
            return false;
        return put_number(info, into, job->target.upload ? job->length : 0, 1);
    case CURLINFO_FILETIME:
    case CURLINFO_FILETIME_T:
        return !headers_get(&seen, "last-modified") && put_number(info, into, -1, 1);
    case CURLINFO_SCHEME:
        return !shunt->witness && job->is_s3 && put_string(into, scheme(job));
    case CURLINFO_CONTENT_TYPE:
        return put_string(into, headers_get(&seen, "content-type"));
    case CURLINFO_EFFECTIVE_URL:
        return job->is_s3 && put_string(into, effective_url(job));
    case CURLINFO_EFFECTIVE_METHOD:
        return put_string(into, job->target.upload ? "PUT" : "GET");
    default:
        return false;
    }
}

static bool is_about_the_handle(CURLINFO info)
{
    return info == CURLINFO_PRIVATE || info == CURLINFO_COOKIELIST || info == CURLINFO_RTSP_SERVER_CSEQ;
}

// Before any leg has answered, the program's handle would still tell of its previous transfer.
static CURL *witness_of(struct shunt *shunt)
{
    if (!shunt->witness && !shunt->blank)
        shunt->blank = shunt->job->handle->curl->easy_init();
    return shunt->witness ? shunt->witness : shunt->blank;
}

HOOK CURLcode curl_easy_getinfo(CURL *easy, CURLINFO info, ...)
{
    va_list arguments;
    va_start(arguments, info);
    void *into = va_arg(arguments, void *);
    va_end(arguments);
    const struct handle *handle = handle_find(easy);
    if (!handle)
        return CALLERS_LIBCURL->easy_getinfo(easy, info, into);
    struct shunt *shunt = into ? answering(handle) : NULL;
    if (shunt &&
        (answer_progress(handle->job, info, into) || (shunt->has_own_head && answer_head(handle->job, info, into))))
        return CURLE_OK;
    CURL *witness = shunt && shunt->has_own_head && !is_about_the_handle(info) ? witness_of(shunt) : NULL;
    CURLcode result = handle->curl->easy_getinfo(witness ? witness : easy, info, into);
    if (info == CURLINFO_RTSP_SERVER_CSEQ && result == CURLE_OK && into && *(long *)into == HANDLE_MARK)
        *(long *)into = 0;
    return result;
}

static struct curl_header *describe(struct curl_header *header, const struct headers *headers, struct header *item)
{
    *header = (struct curl_header){item->name, item->value, 0, 0, CURLH_HEADER | RESERVED_ORIGIN, item};
    for (const struct header *other = headers->items; other < headers->items + headers->count; other++) {
        if (strcasecmp(other->name, item->name) == 0) {
            header->amount++;
            header->index += other < item;
        }
    }
    return header;
}

HOOK CURLHcode curl_easy_header(CURL *easy, const char *name, size_t index, unsigned origin, int request,
                                struct curl_header **header)
{
    const struct handle *handle = handle_find(easy);
    const struct libcurl *curl = handle ? handle->curl : CALLERS_LIBCURL;
    struct shunt *shunt = answering(handle);
    if (!curl->easy_header)
        return CURLHE_NOT_BUILT_IN;
    if (!shunt || !shunt->has_own_head)
        return curl->easy_header(easy, name, index, origin, request, header);
    struct headers seen = headers_seen(shunt);
    if (!name || !header || !origin || origin > ALL_ORIGINS || request < -1)
        return CURLHE_BAD_ARGUMENT;
    if (seen.count == 0 || request > 0)
        return seen.count == 0 ? CURLHE_NOHEADERS : CURLHE_NOREQUEST;
    size_t found = 0;
    for (size_t i = 0; origin & CURLH_HEADER && i < seen.count; i++) {
        if (strcasecmp(seen.items[i].name, name) == 0 && found++ == index) {
            *header = describe(&shunt->header, &seen, &seen.items[i]);
            return CURLHE_OK;
        }
    }
    return found ? CURLHE_BADINDEX : CURLHE_MISSING;
}

HOOK struct curl_header *curl_easy_nextheader(CURL *easy, unsigned origin, int request, struct curl_header *previous)
{
    const struct handle *handle = handle_find(easy);
    const struct libcurl *curl = handle ? handle->curl : CALLERS_LIBCURL;
    struct shunt *shunt = answering(handle);
    if (!shunt || !shunt->has_own_head)
        return curl->easy_nextheader ? curl->easy_nextheader(easy, origin, request, previous) : NULL;
    struct headers seen = headers_seen(shunt);
    size_t index = previous ? (size_t)((struct header *)previous->anchor - seen.items) + 1 : 0;
    if (!(origin & CURLH_HEADER) || request > 0 || request < -1 || index >= seen.count)
        return NULL;
    return describe(&shunt->next_header, &seen, &seen.items[index]);
}
