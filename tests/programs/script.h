// A script has one transfer on each line, or one step that starts with @ (see process.h).
#pragma once

#include "tests/programs/drive.h"

#include <stdint.h>

enum { MOST_JOBS = 512 };

// One thread's way through a script.
struct session {
    FILE *out;
    int first_copy; // keeps the keys of several threads' uploads apart
    struct driver driver;
    CURLSH *share;
    struct job *jobs[MOST_JOBS], *last;
    const char *lines[MOST_JOBS];
    size_t count;
    unsigned breaches;
};

void session_open(struct session *session, FILE *out);
// Starts the spec's transfers and, unless it goes with the next, runs all that are started. `title` heads the
// transcript.
void session_run(struct session *session, const struct spec *spec, const char *title);
void session_close(struct session *session);

// Runs a script that has been read into memory, and returns an exit status.
int script_run(const char *script, FILE *out, int first_copy);
// Stores the objects that the script downloads.
void script_prepare(const char *script);
// The caller frees it.
char *script_load(const char *path);
