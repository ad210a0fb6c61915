// Signature Version 4, checked as MinIO checks it, and as strict as S3 about unsigned x-amz-* headers.
#pragma once

#include "tests/gateway/request.h"

// A key without a session token accepts any. A later key hides an earlier one with the same id.
void sigv4_add_key(const char *id, const char *secret, const char *session_token);

// Without `verify`, checks only which headers are signed. Anonymous requests pass. False if it set an error reply.
bool sigv4_check(struct request *request, bool verify);
