// One S3 request by doctor, signed by libcurl with the default key.
#pragma once

#include <stdint.h>

#include "core/auth/credentials.h"
#include "core/base/text.h"

struct reply {
    long status;     // 0 if there was none
    char error[512]; // libcurl's or the server's; "" after a success
    char code[64];   // the server's, such as AccessDenied
    char version[256];
    struct text body;
};

// A PUT sends `size` bytes of a fixed pattern. A GET asks for the first `size`.
void request_send(const char *method, const char *url, uint64_t size, struct reply *reply);
bool reply_is_success(const struct reply *reply);
// Tells one body from another.
uint32_t reply_crc(const struct reply *reply);
// `url` with ?`before``value`, the value percent-encoded, as a new string.
char *url_with_query(const char *url, const char *before, const char *value);

// The key that doctor signs with. False if there is none.
bool credentials_for_requests(struct credentials *found);
