#include "core/base/report.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/text.h"

enum { LONGEST_FIELD = 4096 }; // S3's longest key, with every byte percent-encoded, fits

// The file is opened for each line, so nothing that the program does to its descriptors can misdirect one.
// The summary's file is never created: a daemon may outlive the command that made it.
static void append_line(const char *path, int create, const char *line, size_t length)
{
    if (!path)
        return;
    // O_NONBLOCK only keeps open from waiting for a FIFO's reader.
    int file = descriptor_move_high(open(path, O_WRONLY | O_APPEND | create | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0664));
    if (file < 0 || fcntl(file, F_SETFL, O_APPEND) < 0 || !write_quietly(file, line, length))
        log_message(create ? LOG_WARNING : LOG_DEBUG, "cannot write to the report %s: %s", path,
                    strerrordesc_np(errno));
    if (file >= 0)
        close(file);
}

// JSON holds only Unicode, so bytes outside ASCII are percent-encoded, as a URL would have them.
static bool set_text(json_t *object, const char *name, const char *bytes, size_t length)
{
    struct text ascii = {0};
    for (size_t index = 0; index < length && index < LONGEST_FIELD; index++) {
        if ((unsigned char)bytes[index] > '~')
            text_format(&ascii, "%%%02X", (unsigned char)bytes[index]);
        else
            text_append(&ascii, &bytes[index], 1);
    }
    bool set = !ascii.failed && json_object_set_new(object, name, json_string(text_string(&ascii))) == 0;
    text_free(&ascii);
    return set;
}

static bool set_string(json_t *object, const char *name, const char *string)
{
    return !string || set_text(object, name, string, strlen(string));
}

static bool set_integer(json_t *object, const char *name, json_int_t number)
{
    return json_object_set_new(object, name, json_integer(number)) == 0;
}

static json_int_t milliseconds_since_1970(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (json_int_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool fill(json_t *object, const struct report_line *line)
{
    return set_string(object, "op", line->op) && set_integer(object, "bytes", (json_int_t)line->bytes) &&
           set_integer(object, "rdma_bytes", (json_int_t)line->rdma_bytes) &&
           set_string(object, "reason", reason_text(line->reason)->name) &&
           set_string(object, "detail", line->detail) && set_string(object, "api", line->api) &&
           set_string(object, "endpoint", line->endpoint) &&
           (!line->path || set_text(object, "path", line->path, strcspn(line->path, "?"))) &&
           set_string(object, "dialect", line->dialect) && set_integer(object, "status", line->status) &&
           set_integer(object, "result", line->result) && set_integer(object, "requests", line->requests) &&
           set_integer(object, "duration_us", line->duration) &&
           set_integer(object, "time_ms", milliseconds_since_1970()) &&
           set_string(object, "program", program_invocation_short_name) && set_integer(object, "pid", getpid());
}

static int collect(const char *bytes, size_t length, void *text)
{
    text_append(text, bytes, length);
    return 0;
}

static bool encode(const struct report_line *line, struct text *encoded)
{
    json_object_seed(1); // or Jansson opens /dev/urandom, though every key here is ours
    json_t *object = json_object();
    bool done = object && fill(object, line) && json_dump_callback(object, collect, encoded, JSON_COMPACT) == 0;
    json_decref(object);
    text_add(encoded, "\n");
    return done && !encoded->failed;
}

bool report_wanted(void)
{
    const struct settings *settings = settings_get();
    return settings->report || settings->summary_file || settings->log_level >= LOG_INFO;
}

void report_write(const struct report_line *line)
{
    if (!report_wanted())
        return;
    int saved_errno = errno;
    struct text encoded = {0};
    if (encode(line, &encoded)) {
        append_line(settings_get()->report, O_CREAT, encoded.data, encoded.length);
        append_line(settings_get()->summary_file, 0, encoded.data, encoded.length);
        log_message(LOG_INFO, "%.*s", (int)encoded.length - 1, encoded.data);
    }
    text_free(&encoded);
    errno = saved_errno;
}

void report_note_libcurl(void)
{
    static const char note[] = "{\"libcurl\":true}\n";
    int saved_errno = errno;
    append_line(settings_get()->summary_file, 0, note, strlen(note));
    errno = saved_errno;
}
