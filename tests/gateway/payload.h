// A request's body on its way into a blob: aws-chunked framing comes off, and every checksum is verified.
#pragma once

#include "tests/gateway/blob.h"
#include "tests/gateway/request.h"

enum framing { UNFRAMED, CHUNK_SIZE, CHUNK_DATA, CHUNK_END, TRAILER };

struct payload {
    struct blob *blob;
    struct digest md5, sha256, checksum;
    struct field *trailers;
    enum framing framing;
    uint64_t chunk_left;
    char line[512];
    size_t line_length;
};

bool payload_checksums_count(const struct request *request); // false for a server that never reads those headers

// Each sets an error reply when it fails.
bool payload_start(struct payload *payload, struct request *request);
bool payload_add(struct payload *payload, struct request *request, const char *bytes, size_t length);
bool payload_end(struct payload *payload, struct request *request);
void payload_release(struct payload *payload);
