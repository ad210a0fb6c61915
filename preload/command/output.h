// Text for a terminal. What comes from files, servers and arguments is shown with its control characters escaped.
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>

void print_line(FILE *stream, const char *format, ...) __attribute__((format(printf, 2, 3)));
// "s3shunt: ..." on standard error.
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
// A new string. The command, unlike the library, ends when memory does.
char *format_new(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *format_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0), returns_nonnull));
void print_json(const json_t *value);

// Frees a variable's memory when it goes out of scope.
#define OWNED __attribute__((cleanup(free_variable)))
void free_variable(void *variable);
