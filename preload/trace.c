#include "preload/trace.h"

#include "preload/program.h"

#include <inttypes.h>
#include <sys/param.h>

static FILE *stream_of(const struct options *options)
{
    return options->error_stream ? options->error_stream : stderr;
}

void trace_data(struct job *job, curl_infotype type, const char *bytes, size_t length)
{
    static const char prefixes[] = {[CURLINFO_TEXT] = '*', [CURLINFO_HEADER_IN] = '<', [CURLINFO_HEADER_OUT] = '>'};
    const struct options *options = &job->handle->options;
    if (!options->verbose)
        return;
    if (options->debug)
        options->debug(handle_easy(job->handle), type, (char *)bytes, length, options->debug_data);
    else if (type < sizeof prefixes)
        (void)fprintf(stream_of(options), "%c %.*s", prefixes[type], (int)length, bytes);
}

void trace_request(struct job *job)
{
    const struct url *url = &job->target.url;
    const struct headers *headers = &job->shunt->transfer->original.headers;
    const char *status_line = job->shunt->response.status_line;
    struct text request = {0};
    text_format(&request, "%s %.*s%s%.*s %.*s\r\n", job->target.upload ? "PUT" : "GET", SPAN_FORMAT(url->path),
                url->query.length ? "?" : "", SPAN_FORMAT(url->query), (int)strcspn(status_line, " "), status_line);
    if (!headers_find(headers, "host"))
        text_format(&request, "Host: %.*s%s%.0u\r\n", SPAN_FORMAT(url->host), url->port ? ":" : "", url->port);
    for (size_t i = 0; i < headers->count; i++) {
        if (!headers->items[i].value)
            continue;
        text_add(&request, headers->items[i].name);
        text_add(&request, ": ");
        text_add(&request, headers->items[i].value);
        text_add(&request, "\r\n");
    }
    text_add(&request, "\r\n");
    job->shunt->request_size = request.length;
    trace_data(job, CURLINFO_HEADER_OUT, text_string(&request), request.length);
    text_free(&request);
}

void trace_failure(struct job *job)
{
    char line[CURL_ERROR_SIZE + 1];
    int length = snprintf(line, sizeof line, "%s\n", job->shunt->message);
    trace_data(job, CURLINFO_TEXT, line, (size_t)length);
}

// Five columns wide.
static void add_amount(struct text *line, uint64_t amount, const char *then)
{
    const char *unit = "kMGTP";
    if (amount < 100000) {
        text_format(line, "%5" PRIu64 "%s", amount, then);
        return;
    }
    for (amount /= KIB; amount >= 10000; amount /= KIB)
        unit++;
    text_format(line, "%4" PRIu64 "%c%s", amount, *unit, then);
}

static void add_share(struct text *line, uint64_t part, uint64_t whole, uint64_t shown)
{
    text_format(line, "%3u ", whole ? (unsigned)(100.0 * (double)part / (double)whole) : 0);
    add_amount(line, shown, "  ");
}

static void add_time(struct text *line, uint64_t seconds)
{
    if (seconds)
        text_format(line, "%2" PRIu64 ":%02" PRIu64 ":%02" PRIu64 " ", seconds / 3600, seconds / 60 % 60, seconds % 60);
    else
        text_add(line, "--:--:-- ");
}

void trace_meter(struct job *job, bool last)
{
    struct shunt *shunt = job->shunt;
    micros now = clock_now();
    if (!last && shunt->meter_drawn && now - shunt->meter_drawn < SECOND)
        return;
    struct text line = {0};
    if (!shunt->meter_drawn && shunt->has_own_head)
        text_add(&line, "  % Total    % Received % Xferd  Average Speed   Time    Time     Time  Current\n"
                        "                                 Dload  Upload   Total   Spent    Left  Speed\n");
    shunt->meter_drawn = now;
    uint64_t down = shunt->received, down_total = (uint64_t)MAX(shunt->receive_total, 0);
    uint64_t up = program_sent(job), up_total = job->target.upload ? MAX(job->payload, up) : 0;
    double seconds = (double)(now - job->began + 1) / SECOND;
    uint64_t down_speed = (uint64_t)((double)down / seconds), up_speed = (uint64_t)((double)up / seconds);
    uint64_t spent = (uint64_t)seconds, estimate = (down_total + up_total) / MAX(down_speed + up_speed, 1);
    text_add(&line, "\r");
    add_share(&line, down + up, down_total + up_total, down_total + up_total);
    add_share(&line, down, down_total, down);
    add_share(&line, up, up_total, up);
    add_amount(&line, down_speed, "  ");
    add_amount(&line, up_speed, " ");
    add_time(&line, down + up ? estimate : 0);
    add_time(&line, spent);
    add_time(&line, down + up && estimate > spent ? estimate - spent : 0);
    add_amount(&line, down_speed + up_speed, last ? "\n" : "");
    (void)fputs(text_string(&line), stream_of(&job->handle->options));
    (void)fflush(stream_of(&job->handle->options));
    text_free(&line);
}
