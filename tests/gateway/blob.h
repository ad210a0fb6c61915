// The payload of one PUT: a nameless file, so that nothing is left behind however the gateway ends.
#pragma once

#include <stdatomic.h>

#include "tests/gateway/digest.h"

struct blob {
    atomic_uint references;
    int file; // -1 if the bytes were not kept; they then read as zeros
    uint64_t size;
    char *bytes; // once sealed
    struct sum etag, checksum;
};

void blobs_keep_in(const char *directory);
struct blob *blob_new(bool keep); // NULL if no file can be made
bool blob_append(struct blob *blob, const char *bytes, size_t length);
bool blob_seal(struct blob *blob);
struct blob *blob_hold(struct blob *blob);
void blob_release(struct blob *blob); // takes NULL
