// Stands between libcurl and the program's callbacks while libcurl runs the program's own request: to watch for a large
// response, to replay what was read before a fallback, and to serve the program's own buffer.
#pragma once

#include "preload/job.h"

void relay_install(struct job *job);
// For a job that begins at the first byte of the body: reads back the head, and takes the body from the glance.
void relay_catch_up(struct job *job);
size_t relay_body(char *bytes, size_t size, size_t count, void *job);
// Keeps the end of a request that we have taken over out of the program's sight.
void relay_silence(struct job *job);
void relay_restore_voice(struct job *job);
// Whether libcurl has our value for this option, so that the program's is only to be recorded.
bool relay_owns(const struct job *job, CURLoption option);
// Gives `easy`, the job's handle or a copy of it, the program's own values.
void relay_restore_on(const struct job *job, CURL *easy);
void relay_restore(struct job *job);
