// For calls whose failure means that the test itself cannot go on.
#pragma once

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

enum { EXIT_BROKEN = 1, EXIT_MISUSE = 2 };

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MUST(condition) ((condition) ? (void)0 : err(EXIT_MISUSE, "%s:%d: %s", __FILE__, __LINE__, #condition))

// The caller frees the result.
__attribute__((format(printf, 1, 2))) static inline char *formatted(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    MUST(length >= 0);
    return text;
}

static inline long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
