// Loads a shared library on first use and fills a table with its functions.
//
//     #define ZLIB_FUNCTIONS(X) X(deflate) X(inflate)
//     struct zlib { ZLIB_FUNCTIONS(LIBRARY_MEMBER) };
//
//     #define SYMBOL(name) LIBRARY_SYMBOL(struct zlib, name)
//     static const struct library_symbol symbols[] = {ZLIB_FUNCTIONS(SYMBOL)};
//     static struct library library = LIBRARY(struct zlib, symbols, "libz.so.1");
//     const struct zlib *zlib = library_load(&library);
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct library_symbol {
    const char *name;
    size_t offset;
    bool optional; // stays NULL in the table if the library lacks it
};

struct library {
    const char *const *sonames; // tried in order; NULL ends them
    const struct library_symbol *symbols;
    size_t symbol_count, table_size;
    const void *_Atomic table;
};

#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_SYMBOL(table, name) {#name, offsetof(table, name), false},
#define LIBRARY_OPTIONAL_SYMBOL(table, name) {#name, offsetof(table, name), true},
#define LIBRARY(table, symbols, ...)                                                                                   \
    {                                                                                                                  \
        (const char *const[]){__VA_ARGS__, NULL}, symbols, sizeof(symbols) / sizeof((symbols)[0]), sizeof(table), NULL \
    }

// The table, or NULL if no soname has every required function. The first answer is kept. Keeps errno.
// It may call dlopen, so hold no lock that a library's constructor could need.
const void *library_load(struct library *library);
