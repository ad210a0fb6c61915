#include "core/base/log.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/base/process.h"

// A line stays within PIPE_BUF, so lines from several processes never mix.
enum { LONGEST_MESSAGE = 1536, LONGEST_LINE = 2048, MOST_WARNINGS = 64 };

bool write_quietly(int descriptor, const char *bytes, size_t length)
{
    sigset_t raised, before, pending;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    sigpending(&pending);
    ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes, length));
    int error = written < 0 ? errno : ENOSPC;
    int ours = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (ours && !sigismember(&pending, ours)) {
        sigemptyset(&raised);
        sigaddset(&raised, ours);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = error;
    return written == (ssize_t)length;
}

// Past MOST_WARNINGS nothing is new, so a long run cannot fill a disk with them.
static bool is_new(const char *message)
{
    static uint64_t seen[MOST_WARNINGS];
    static size_t count;
    uint64_t hash = 0;
    for (; *message; message++)
        hash = hash * 1099511628211U + (unsigned char)*message;
    lock_take(LOCK_LOG);
    size_t index = 0;
    while (index < count && seen[index] != hash)
        index++;
    bool fresh = index == count && count < MOST_WARNINGS;
    if (fresh)
        seen[count++] = hash;
    lock_drop(LOCK_LOG);
    return fresh;
}

static void write_line(const char *message)
{
    char line[LONGEST_LINE];
    size_t length = 0;
    for (; *message && length + sizeof "\\x00\n" < sizeof line; message++) {
        unsigned char byte = (unsigned char)*message;
        if (byte < ' ' || byte > '~')
            length += (size_t)snprintf(line + length, sizeof line - length, "\\x%02x", byte);
        else
            line[length++] = *message;
    }
    line[length++] = '\n';
    write_quietly(STDERR_FILENO, line, length);
}

void log_message(enum log_level level, const char *format, ...)
{
    static const char *const names[] = {"", "error", "warning", "info", "debug"};
    enum log_level wanted = settings_get()->log_level;
    if (level > wanted)
        return;
    int saved_errno = errno;
    char message[LONGEST_MESSAGE];
    int start = snprintf(message, sizeof message, "s3shunt: %.40s[%d]: %s: ", program_invocation_short_name, getpid(),
                         names[level]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + start, sizeof message - (size_t)start, format, arguments);
    va_end(arguments);
    if (wanted > LOG_WARNING || is_new(message + start))
        write_line(message);
    errno = saved_errno;
}
