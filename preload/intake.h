// Reads a handle's options as the HTTP request that libcurl would make of them.
#pragma once

#include "preload/job.h"

enum verb { VERB_GET, VERB_PUT, VERB_OTHER };

enum verb intake_verb(const struct options *options);
// The value of the first header of that name in the program's list: "" if it is a removal, NULL if there is none.
const char *intake_header(const struct options *options, const char *name);
// NULL unless the program names a host of its own.
const char *intake_host(const struct options *options);
bool intake_looks_like_s3(const struct options *options, const struct url *url);
// Sets the job's length and payload. False if the upload states no length, or two.
bool intake_measure_upload(struct job *job);
// Whether libcurl would ask the server for a 100 Continue.
bool intake_expects_continue(const struct job *job);
// False if the GET has no range. Otherwise `closed` says whether `range` holds it.
bool intake_range(const struct options *options, struct extent *range, bool *closed);
uint64_t intake_route(const struct options *options);
// The obstacles that lie in options. With `leading`, the program's own request is not going to be sent.
enum reason intake_screen(struct job *job, bool leading);
void intake_original(const struct job *job, struct original *original);
