#include "preload/wire.h"

#include "preload/loop.h"

#include <sys/param.h>
#include <utlist.h>

enum { HEAD_BUFFER = 16 << 10, PAYLOAD_BUFFER = 256 << 10 };
// A longer gap between two turns is the program's doing, and does not count against the server.
#define LONGEST_ATTENDED (2 * SECOND)

struct wire {
    struct shunt *shunt;
    CURL *easy;
    struct leg *leg;     // NULL while it is spare
    bool running, ended; // ended: libcurl is done with it
    unsigned sends;
    micros started, deadline;
    uint64_t supplied;
    struct text lines;
    struct curl_slist *list;
    char message[CURL_ERROR_SIZE];
    struct wire *prev, *next;
};

#define WIRE_SET(wire, option, value) libcurl_of(wire)->easy_setopt((wire)->easy, CURLOPT_##option, value)

static const struct libcurl *libcurl_of(const struct wire *wire)
{
    return wire->shunt->job->handle->curl;
}

static size_t on_header(char *line, size_t size, size_t count, void *data)
{
    struct wire *wire = data;
    return wire->running && response_add_line(&wire->leg->response, line, size * count) ? size * count : 0;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *data)
{
    struct wire *wire = data;
    enum flow flow = wire->running ? leg_receive(wire->leg, bytes, size * count) : FLOW_STOP;
    return flow == FLOW_GO ? size * count : flow == FLOW_PAUSE ? CURL_WRITEFUNC_PAUSE : 0;
}

static size_t on_read(char *into, size_t size, size_t count, void *data)
{
    struct wire *wire = data;
    struct leg *leg = wire->leg;
    size_t length = MIN(size * count, leg->body_length - wire->supplied);
    if (length > 0 && !leg->supply(leg->owner, wire->supplied, into, length))
        return CURL_READFUNC_ABORT;
    wire->supplied += length;
    return length;
}

static int on_seek(void *data, curl_off_t offset, int origin)
{
    struct wire *wire = data;
    if (origin != SEEK_SET || offset < 0 || (uint64_t)offset > wire->leg->body_length)
        return CURL_SEEKFUNC_FAIL;
    wire->supplied = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

// Our connections outlive the program's handle, so they keep out of the descriptors that it may take for its own.
static curl_socket_t on_open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)data, (void)purpose;
    return descriptor_move_high(socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol));
}

static bool was_repeated(const struct wire *wire)
{
    return wire->sends > 1 && wire->leg->only_once;
}

static int on_request(void *data, char *remote, char *local, int remote_port, int local_port)
{
    (void)remote, (void)local, (void)remote_port, (void)local_port;
    struct wire *wire = data;
    wire->sends++;
    return was_repeated(wire) ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

// Before libcurl 7.80 a repeat cannot be stopped, only seen.
static int on_debug(CURL *easy, curl_infotype type, char *bytes, size_t length, void *data)
{
    (void)easy;
    struct wire *wire = data;
    wire->sends += type == CURLINFO_HEADER_OUT && length > 8 && memcmp(bytes, "CONNECT ", 8) != 0;
    return 0;
}

static CURLcode on_ssl_context(CURL *easy, void *context, void *data)
{
    (void)easy;
    const struct handle *handle = ((struct wire *)data)->shunt->job->handle;
    const struct options *options = &handle->options;
    return options->ssl_context ? options->ssl_context(handle_easy(handle), context, options->ssl_context_data)
                                : CURLE_OK;
}

static void clear_programs_options(struct wire *wire)
{
    static const CURLoption numbers[] = {CURLOPT_PORT,       CURLOPT_TIMEOUT_MS,    CURLOPT_FOLLOWLOCATION,
                                         CURLOPT_HEADER,     CURLOPT_FAILONERROR,   CURLOPT_HTTP_CONTENT_DECODING,
                                         CURLOPT_VERBOSE,    CURLOPT_TIMECONDITION, CURLOPT_MAXFILESIZE,
                                         CURLOPT_RESUME_FROM};
    static const CURLoption pointers[] = {CURLOPT_CURLU, CURLOPT_RANGE, CURLOPT_ACCEPT_ENCODING, CURLOPT_COOKIEJAR,
                                          CURLOPT_RESOLVER_START_FUNCTION};
    for (size_t i = 0; i < COUNT(numbers); i++)
        libcurl_of(wire)->easy_setopt(wire->easy, numbers[i], 0L);
    for (size_t i = 0; i < COUNT(pointers); i++)
        libcurl_of(wire)->easy_setopt(wire->easy, pointers[i], NULL);
}

static void set_own_options(struct wire *wire)
{
    const struct job *job = wire->shunt->job;
    WIRE_SET(wire, NOPROGRESS, 1L);
    WIRE_SET(wire, SUPPRESS_CONNECT_HEADERS, 1L);
    WIRE_SET(wire, ERRORBUFFER, wire->message);
    WIRE_SET(wire, RESOLVE, job->handle->options.resolve);
    WIRE_SET(wire, HEADERFUNCTION, on_header);
    WIRE_SET(wire, HEADERDATA, wire);
    WIRE_SET(wire, WRITEFUNCTION, on_body);
    WIRE_SET(wire, WRITEDATA, wire);
    WIRE_SET(wire, READFUNCTION, on_read);
    WIRE_SET(wire, READDATA, wire);
    WIRE_SET(wire, SEEKFUNCTION, on_seek);
    WIRE_SET(wire, SEEKDATA, wire);
    WIRE_SET(wire, OPENSOCKETFUNCTION, on_open_socket);
    WIRE_SET(wire, HTTP_TRANSFER_DECODING, 1L);
    WIRE_SET(wire, PREREQDATA, wire);
    if (WIRE_SET(wire, PREREQFUNCTION, on_request) != CURLE_OK) {
        WIRE_SET(wire, DEBUGFUNCTION, on_debug);
        WIRE_SET(wire, DEBUGDATA, wire);
        WIRE_SET(wire, VERBOSE, 1L);
    }
    // Only a TLS library can raise SIGPIPE, and guarding against it costs three system calls for each event.
    if (!job->target.url.https)
        WIRE_SET(wire, NOSIGNAL, 1L);
    if (job->handle->options.ssl_context) {
        WIRE_SET(wire, SSL_CTX_FUNCTION, on_ssl_context);
        WIRE_SET(wire, SSL_CTX_DATA, wire);
    }
}

static void wire_free(struct wire *wire)
{
    if (wire->easy)
        libcurl_of(wire)->easy_cleanup(wire->easy);
    DL_DELETE(wire->shunt->wires, wire);
    text_free(&wire->lines);
    free(wire->list);
    free(wire);
}

static struct wire *spare_wire(struct shunt *shunt)
{
    struct wire *wire;
    DL_FOREACH (shunt->wires, wire)
        if (!wire->leg)
            return wire;
    const struct handle *handle = shunt->job->handle;
    if (!(wire = calloc(1, sizeof *wire)) || !(wire->easy = handle->curl->easy_duphandle(handle_easy(handle)))) {
        free(wire);
        return NULL;
    }
    wire->shunt = shunt;
    clear_programs_options(wire);
    set_own_options(wire);
    DL_APPEND(shunt->wires, wire);
    const char *signing = handle->options.strings[STRING_SIGNING];
    // Old libcurls leave it out of a copy.
    if (signing && WIRE_SET(wire, AWS_SIGV4, signing) != CURLE_OK) {
        wire_free(wire);
        return NULL;
    }
    return wire;
}

// libcurl only reads the list, so it is built in two allocations.
static bool set_headers(struct wire *wire, const struct headers *headers)
{
    text_clear(&wire->lines);
    for (size_t i = 0; i < headers->count; i++) {
        const char *value = headers->items[i].value;
        text_add(&wire->lines, headers->items[i].name);
        text_add(&wire->lines, !value ? ":" : *value ? ": " : ";");
        text_append(&wire->lines, value ? value : "", (value ? strlen(value) : 0) + 1);
    }
    free(wire->list);
    wire->list = calloc(headers->count + 1, sizeof *wire->list);
    if (!wire->list || wire->lines.failed)
        return false;
    char *line = wire->lines.data;
    for (size_t i = 0; i < headers->count; i++, line += strlen(line) + 1)
        wire->list[i] = (struct curl_slist){line, i + 1 < headers->count ? &wire->list[i + 1] : NULL};
    return WIRE_SET(wire, HTTPHEADER, headers->count ? wire->list : NULL) == CURLE_OK;
}

static bool set_request(struct wire *wire, const struct leg *leg)
{
    bool sends = leg->method == LEG_PUT || leg->method == LEG_POST;
    bool custom = leg->method == LEG_POST || leg->method == LEG_DELETE;
    WIRE_SET(wire, HTTPGET, 1L);
    if (leg->method == LEG_HEAD)
        WIRE_SET(wire, NOBODY, 1L);
    if (sends) {
        WIRE_SET(wire, UPLOAD, 1L);
        WIRE_SET(wire, INFILESIZE_LARGE, (curl_off_t)leg->body_length);
    }
    WIRE_SET(wire, LOW_SPEED_LIMIT, leg->timeout ? 0L : wire->shunt->job->handle->options.low_speed_limit);
    WIRE_SET(wire, BUFFERSIZE, (long)(leg->timeout ? HEAD_BUFFER : PAYLOAD_BUFFER));
    return WIRE_SET(wire, CUSTOMREQUEST, custom ? leg_method_name(leg->method) : NULL) == CURLE_OK &&
           WIRE_SET(wire, URL, leg->url.data) == CURLE_OK && set_headers(wire, &leg->headers);
}

bool wire_start(struct driver *driver, struct leg *leg)
{
    struct shunt *shunt = (struct shunt *)driver;
    struct wire *wire = spare_wire(shunt);
    if (!wire || !set_request(wire, leg) || libcurl_of(wire)->multi_add_handle(shunt->loop->multi, wire->easy))
        return false;
    leg->wire = wire;
    wire->leg = leg;
    wire->running = true;
    wire->ended = false;
    wire->supplied = wire->sends = 0;
    wire->started = clock_now();
    wire->deadline = leg->timeout ? wire->started + leg->timeout : NEVER;
    return true;
}

static void stop(struct wire *wire)
{
    if (!wire->running)
        return;
    wire->running = false;
    if (wire->ended)
        libcurl_of(wire)->multi_remove_handle(wire->shunt->loop->multi, wire->easy);
    else
        loop_cut_short(wire->shunt->loop, wire->easy);
}

static void finish(struct wire *wire, CURLcode result)
{
    struct leg *leg = wire->leg;
    stop(wire);
    if (was_repeated(wire)) {
        result = CURLE_GOT_NOTHING;
        strcpy(wire->message, "Empty reply from server");
        response_free(&leg->response);
    }
    leg->connection_was_stale = wire->sends > 1;
    leg->was_sent = wire->sends > 0;
    leg->state = LEG_DONE;
    leg->error = (int)result;
    leg->timed_out = result == CURLE_OPERATION_TIMEDOUT;
    leg->duration = clock_now() - wire->started;
    if (result)
        (void)snprintf(leg->message, sizeof leg->message, "%s", wire->message);
}

void wire_resume(struct driver *driver, struct leg *leg)
{
    (void)driver;
    struct wire *wire = leg->wire;
    // An old libcurl hands over what it had kept in here, and tells of a refusal in no other way.
    CURLcode result = libcurl_of(wire)->easy_pause(wire->easy, CURLPAUSE_CONT);
    if (result)
        finish(wire, result);
}

void wire_release(struct driver *driver, struct leg *leg)
{
    (void)driver;
    struct wire *wire = leg->wire;
    // A handle that was cut short may still be paused.
    bool unclean = wire->running || leg->error;
    stop(wire);
    wire->leg = NULL;
    leg->wire = NULL;
    if (unclean)
        wire_free(wire);
}

CURL *wire_take_handle(struct leg *leg)
{
    struct wire *wire = leg->wire;
    if (!wire)
        return NULL;
    CURL *easy = wire->easy;
    WIRE_SET(wire, ERRORBUFFER, NULL);
    WIRE_SET(wire, HTTPHEADER, NULL);
    wire->easy = NULL;
    leg->wire = NULL;
    wire_free(wire);
    return easy;
}

static bool expire(struct shunt *shunt, micros now)
{
    micros gap = shunt->last_turn ? now - shunt->last_turn : 0;
    shunt->last_turn = now;
    bool any = false;
    struct wire *wire;
    DL_FOREACH (shunt->wires, wire) {
        if (!wire->running || wire->deadline == NEVER)
            continue;
        if (gap > LONGEST_ATTENDED) {
            wire->deadline += gap - LONGEST_ATTENDED / 2;
        } else if (now >= wire->deadline) {
            strcpy(wire->message, "the server did not answer in time");
            finish(wire, CURLE_OPERATION_TIMEDOUT);
            any = true;
        }
    }
    return any;
}

bool wires_collect(struct shunt *shunt, micros now)
{
    bool any = false;
    int left;
    for (CURLMsg *message; (message = shunt->loop->curl->multi_info_read(shunt->loop->multi, &left)); any = true) {
        struct wire *wire;
        DL_SEARCH_SCALAR(shunt->wires, wire, easy, message->easy_handle);
        if (!wire)
            continue;
        wire->ended = true;
        finish(wire, message->data.result);
    }
    return expire(shunt, now) || any;
}

micros wires_deadline(const struct shunt *shunt)
{
    micros deadline = NEVER;
    const struct wire *wire;
    DL_FOREACH (shunt->wires, wire)
        if (wire->running)
            deadline = MIN(deadline, wire->deadline);
    return deadline;
}

void wires_stop(struct shunt *shunt)
{
    struct wire *wire;
    DL_FOREACH (shunt->wires, wire)
        stop(wire);
}

void wires_free(struct shunt *shunt)
{
    while (shunt->wires)
        wire_free(shunt->wires); // NOLINT(clang-analyzer-unix.Malloc): each wire takes itself off this list
}
