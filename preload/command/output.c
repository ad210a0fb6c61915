#include "preload/command/output.h"

#include <stdarg.h>
#include <stdlib.h>

char *format_list(const char *format, va_list arguments)
{
    char *string;
    if (vasprintf(&string, format, arguments) < 0) {
        fputs("s3shunt: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return string;
}

char *format_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = format_list(format, arguments);
    va_end(arguments);
    return string;
}

static void print_escaped(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    char *line = format_list(format, arguments);
    fputs(prefix, stream);
    for (const unsigned char *byte = (unsigned char *)line; *byte; byte++)
        fprintf(stream, *byte < ' ' || *byte == 0x7f ? "\\x%02x" : "%c", *byte);
    fputc('\n', stream);
    free(line);
}

void print_line(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_escaped(stream, "", format, arguments);
    va_end(arguments);
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_escaped(stderr, "s3shunt: ", format, arguments);
    va_end(arguments);
}

void print_json(const json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
}

void free_variable(void *variable)
{
    free(*(void **)variable);
}
