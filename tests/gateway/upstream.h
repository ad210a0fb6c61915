// The back end that forwards each request, with the client's own signature, to a real S3 server.
#pragma once

#include "tests/gateway/request.h"

extern const struct backend upstream_backend;

// The key signs only the gateway's own requests. The strings must outlive the server.
struct upstream {
    const char *url, *key_id, *secret, *session_token, *region;
};
void upstream_configure(const struct upstream *given);
