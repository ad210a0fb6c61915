// S3SHUNT_REPORT: one JSON line per S3 PUT or GET.
#pragma once

#include "core/base/process.h"
#include "core/base/reason.h"

// Strings may be NULL, and may hold any bytes.
struct report_line {
    const char *op;       // "GET" or "PUT"
    const char *api;      // "GetObject", "PutObject" or "UploadPart"
    const char *endpoint; // scheme://host[:port]
    const char *path;     // as in the URL, without the query
    const char *dialect;
    uint64_t bytes, rdma_bytes;
    enum reason reason;
    const char *detail;
    long status;       // HTTP status that the program saw
    int result;        // CURLcode
    unsigned requests; // sent by s3shunt itself
    micros duration;
};

// Whether report_write would write or log anything.
bool report_wanted(void);
void report_write(const struct report_line *line);

// Tells `s3shunt run --summary` that this process reached the hooks. Call it at the first libcurl handle.
void report_note_libcurl(void);
