// libcurl's verbose output and progress meter, for a transfer that libcurl is not running.
#pragma once

#include "preload/job.h"

void trace_data(struct job *job, curl_infotype type, const char *bytes, size_t length);
// The request as the program made it, which is not what went out.
void trace_request(struct job *job);
void trace_failure(struct job *job);
void trace_meter(struct job *job, bool last);
