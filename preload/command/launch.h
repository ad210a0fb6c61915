// What a process needs around it to get RDMA: the library in LD_PRELOAD, and room to lock memory.
#pragma once

#include "core/base/text.h"

#define LIBRARY_NAME "libs3shunt.so"

// This command's own file. Never NULL.
const char *own_path(void);
// The library that was built or installed with this command, or NULL.
const char *library_find(void);
// Adds it to LD_PRELOAD for the processes that we start. Returns NULL, or why it cannot be.
const char *library_preload(const char *library);
// As far as this process may.
void memlock_raise(void);

// Runs a program and appends its standard output. Its standard error is dropped. True if it exited with 0.
bool capture_output(const char *const *argv, struct text *output);
