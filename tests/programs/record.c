// The transcript. Only what differs between two runs on plain libcurl is left out of it.
#include "tests/programs/digest.h"
#include "tests/programs/job.h"
#include "tests/programs/must.h"
#include "tests/programs/seeded.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define SAY(...) fprintf(job->seen.transcript, __VA_ARGS__)

static long number(const struct job *job, CURLINFO info)
{
    long value = -2;
    curl_off_t offset = -2;
    double real = -2;
    switch ((unsigned)info & CURLINFO_TYPEMASK) {
    case CURLINFO_OFF_T:
        (curl_easy_getinfo)(job->easy, info, &offset);
        return offset;
    case CURLINFO_DOUBLE:
        (curl_easy_getinfo)(job->easy, info, &real);
        return (long)real;
    default:
        (curl_easy_getinfo)(job->easy, info, &value);
        return value;
    }
}

static const char *text(const struct job *job, CURLINFO info)
{
    const char *value = NULL;
    (curl_easy_getinfo)(job->easy, info, &value);
    return value ? value : "(none)";
}

#define SAY_NUMBER(name) SAY(" %s=%ld", #name, number(job, CURLINFO_##name))
#define SAY_TEXT(name) SAY(" %s=%s", #name, text(job, CURLINFO_##name))

long job_status(const struct job *job)
{
    return job->easy ? number(job, CURLINFO_RESPONSE_CODE) : 0;
}

bool job_succeeded(const struct job *job)
{
    return job->seen.result == CURLE_OK && !job->seen.abandoned && job_status(job) / 100 == 2;
}

static bool varies(const char *name, size_t length)
{
    static const char *const names[] = {"date",       "last-modified",    "x-amz-request-id",     "x-amz-id-2",
                                        "keep-alive", "x-amz-version-id", "x-ratelimit-remaining"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strlen(names[i]) == length && strncasecmp(name, names[i], length) == 0)
            return true;
    return false;
}

// libcurl reads an upload without "100 Continue" if that is a second late, so the two come in either order, and an
// upload that is cut short may or may not have seen it. Interim lines are therefore held back until the final response.
static bool is_interim(struct job *job, const char *data, size_t length)
{
    struct seen *seen = &job->seen;
    if (length > strlen("HTTP/1.1 100") && memcmp(data, "HTTP/", strlen("HTTP/")) == 0) {
        seen->in_interim = memcmp(data, "HTTP/1.1 100", strlen("HTTP/1.1 100")) == 0;
        for (; !seen->in_interim && seen->interim_lines > 0; seen->interim_lines--)
            SAY("< (a line of 100 Continue)\n");
    }
    seen->interim_lines += seen->in_interim;
    return seen->in_interim;
}

void record_header(struct job *job, const char *data, size_t length)
{
    struct seen *seen = &job->seen;
    bool whole = length >= 2 && memchr(data, '\n', length) == data + length - 1 && data[length - 2] == '\r';
    EXPECT(job, whole, "a header came as something other than one whole line");
    seen->header_lines++;
    seen->in_headers = length > 2;
    if (is_interim(job, data, length))
        return;
    const char *colon = memchr(data, ':', length);
    if (colon && varies(data, (size_t)(colon - data)))
        SAY("< %.*s: *\n", (int)(colon - data), data);
    else
        SAY("< %.*s\n", (int)(whole ? length - 2 : length), data);
    if (!seen->in_headers && !seen->finished)
        record_answers(job, "end of headers");
}

void record_body(struct job *job, const char *data, size_t length)
{
    struct seen *seen = &job->seen;
    if (job_status(job) / 100 != 2 || spec_uploads(&job->spec)) {
        size_t used = strlen(seen->error_body);
        snprintf(seen->error_body + used, sizeof seen->error_body - used, "%.*s", (int)length, data);
        return;
    }
    long offset = (job_status(job) == 206 ? spec_first_byte(&job->spec) : 0) + seen->received;
    if (job->spec.seed && !seeded_matches((uint64_t)job->spec.seed, (uint64_t)offset, data, length))
        seen->wrong_bytes = true;
    MUST(EVP_DigestUpdate(seen->digest, data, length));
    seen->received += (long)length;
}

static void say_header_by_name(struct job *job, const char *name)
{
    struct curl_header *header = NULL;
    CURLHcode result = curl_easy_header(job->easy, name, 0, CURLH_HEADER, -1, &header);
    if (result == CURLHE_OK)
        SAY(" [%s: %s]", header->name, header->value);
    else
        SAY(" [%s: error %d]", name, result);
}

void record_request(struct job *job)
{
    void *private = NULL;
    curl_easy_getinfo(job->easy, CURLINFO_PRIVATE, &private);
    EXPECT(job, private == job, "CURLINFO_PRIVATE is not the program's");
    if (job->seen.result == CURLE_OUT_OF_MEMORY)
        return;
    EXPECT(job, strcmp(text(job, CURLINFO_EFFECTIVE_METHOD), job->request.method) == 0, "the method has changed");
    EXPECT(job, job->spec.follow || job->url || strcmp(text(job, CURLINFO_EFFECTIVE_URL), job->request.url) == 0,
           "the URL has changed");
}

void record_answers(struct job *job, const char *moment)
{
    record_request(job);
    const char *url = text(job, CURLINFO_EFFECTIVE_URL);
    SAY("%s: URL=%s", moment, strcmp(url, job->request.url) == 0 ? "(own)" : "(other)");
    SAY_TEXT(SCHEME);
    SAY_NUMBER(CONTENT_LENGTH_DOWNLOAD_T);
    SAY_NUMBER(CONTENT_LENGTH_DOWNLOAD);
    SAY_NUMBER(CONTENT_LENGTH_UPLOAD_T);
    SAY_TEXT(CONTENT_TYPE);
    // A known difference: the preload has no connection to describe until it has a response to give.
    if (job_status(job) >= 200) {
        SAY_NUMBER(RESPONSE_CODE);
        SAY_NUMBER(HTTP_VERSION);
        SAY_TEXT(PRIMARY_IP);
        SAY_NUMBER(PRIMARY_PORT);
        SAY_TEXT(LOCAL_IP);
    }
    say_header_by_name(job, "content-length");
    say_header_by_name(job, "content-range");
    say_header_by_name(job, "etag");
    SAY("\n");
}

static void say_all_headers(struct job *job)
{
    unsigned origins = CURLH_HEADER | CURLH_TRAILER | CURLH_CONNECT | CURLH_1XX;
    SAY("nextheader:");
    for (struct curl_header *header = NULL; (header = curl_easy_nextheader(job->easy, origins, -1, header));)
        SAY(" [%s: %s %zu/%zu %x]", header->name, varies(header->name, strlen(header->name)) ? "*" : header->value,
            header->index, header->amount, header->origin & origins);
    struct curl_header *header = NULL;
    SAY("\nheader of a second request: error %d\n", curl_easy_header(job->easy, "date", 0, CURLH_HEADER, 1, &header));
}

// Counts of bytes and milliseconds in libcurl's messages depend on timing.
static void say_error(struct job *job)
{
    SAY("error: ");
    for (const char *at = job->error; *at; at++) {
        if (!isdigit(*at) || job->seen.result == CURLE_HTTP_RETURNED_ERROR)
            SAY("%c", *at);
        else if (!isdigit(at[1]))
            SAY("#");
    }
    const char *code = strstr(job->seen.error_body, "<Code>");
    if (code)
        SAY(" <Code>%.*s", (int)strcspn(code + strlen("<Code>"), "<"), code + strlen("<Code>"));
    else if (job->seen.error_body[0])
        SAY(" body: %s", job->seen.error_body);
    SAY("\n");
}

static void check_times(struct job *job)
{
    long total = number(job, CURLINFO_TOTAL_TIME_T);
    long first_byte = number(job, CURLINFO_STARTTRANSFER_TIME_T);
    EXPECT(job, total > 0 && total / 1000 <= now_ms() - job->seen.began_ms + 1, "the total time is impossible");
    EXPECT(job, first_byte > 0 && first_byte <= total, "the time to the first byte is impossible");
    EXPECT(job, number(job, CURLINFO_CONNECT_TIME_T) <= total, "the time to connect is impossible");
    CURLINFO speed = spec_uploads(&job->spec) ? CURLINFO_SPEED_UPLOAD_T : CURLINFO_SPEED_DOWNLOAD_T;
    long moved = job->seen.received + job->seen.sent;
    if (moved > 1024 && !job->spec.decode)
        EXPECT(job, number(job, speed) >= moved * 500000 / (total + 1000), "the speed does not fit the total time");
}

// A known difference: libcurl counts HTTP's chunk framing as uploaded, and a body that goes by RDMA has none.
static long unframed(const struct job *job, long uploaded)
{
    long sent = job->seen.sent;
    bool chunked = spec_uploads(&job->spec) && is(job->spec.size_by, "none");
    return chunked && uploaded >= sent && uploaded <= sent + sent / 100 + 32 ? sent : uploaded;
}

// What is only fixed once a transfer has run to its end.
static void say_totals(struct job *job)
{
    struct seen *seen = &job->seen;
    struct digest digest;
    MUST(EVP_DigestFinal(seen->digest, digest.bytes, &digest.length));
    SAY("received: %ld %s\nsent: %ld\n", seen->received, digest_hex(digest).text, seen->sent);
    SAY("rewinds: %ld\npaused: %s\ntotals:", seen->rewinds, seen->pauses ? "yes" : "no");
    SAY_NUMBER(SIZE_DOWNLOAD_T);
    SAY_NUMBER(SIZE_DOWNLOAD);
    SAY(" SIZE_UPLOAD_T=%ld", unframed(job, number(job, CURLINFO_SIZE_UPLOAD_T)));
    SAY(" SIZE_UPLOAD=%ld", unframed(job, number(job, CURLINFO_SIZE_UPLOAD)));
    SAY_NUMBER(HEADER_SIZE);
    // A known difference: the preload's figure leaves out the headers that libcurl itself would have added.
    long request = number(job, CURLINFO_REQUEST_SIZE);
    bool with_body = seen->sent > 16384 && request > seen->sent;
    SAY(" REQUEST_SIZE=%s", request < 64 ? "too small" : with_body ? "head and body" : "head");
    SAY("\n");
    if (seen->progress_calls)
        SAY("progress: %ld of %ld down, %ld of %ld up\n", seen->progress.down, seen->progress.down_total,
            unframed(job, seen->progress.up), seen->progress.up_total);
    check_times(job);
}

void record_outcome(struct job *job)
{
    struct seen *seen = &job->seen;
    EXPECT(job, !seen->wrong_bytes, "wrong bytes were delivered");
    if (seen->abandoned)
        SAY("result: abandoned\n");
    else
        SAY("result: %d\n", seen->result);
    say_error(job);
    if (job->spec.debug && !seen->abandoned)
        SAY("debug: %s\n", seen->debug_calls ? "called" : "silent");
    if (!job->easy || job->setup_result != CURLE_OK)
        return;
    record_answers(job, "afterwards");
    SAY("also:");
    SAY_NUMBER(REDIRECT_COUNT);
    SAY_NUMBER(HTTP_CONNECTCODE);
    SAY_NUMBER(CONDITION_UNMET);
    SAY_NUMBER(RETRY_AFTER);
    SAY_NUMBER(SSL_VERIFYRESULT);
    SAY(" redirects=%d dated=%d\n", strcmp(text(job, CURLINFO_REDIRECT_URL), "(none)") != 0,
        number(job, CURLINFO_FILETIME_T) > 0);
    say_all_headers(job);
    if (job_succeeded(job))
        say_totals(job);
}
