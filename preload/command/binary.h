// What an ELF file says about how it is loaded and how it speaks HTTP. Nothing in it is run.
#pragma once

#include <limits.h>
#include <stdbool.h>

struct binary {
    bool foreign;          // built for another kind of processor
    char loader[PATH_MAX]; // "" for a static program or a library
    bool calls_libcurl;    // it imports libcurl's functions itself
    bool holds_libcurl;    // a copy is linked into it
    bool is_python;
    const char *other_stack;    // the HTTP stack that it shows signs of, or NULL
    char deep_module[PATH_MAX]; // a module for libcurl that it would load with RTLD_DEEPBIND, or ""
};

// False if the file cannot be read or is not ELF.
bool binary_read(const char *path, struct binary *binary);
// The shared libcurl that comes with the file, however indirectly, as a new string; or NULL.
char *binary_find_libcurl(const char *path);
