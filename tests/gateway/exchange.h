// The course of one S3 request: faults, signature, token, back end.
#pragma once

#include "tests/gateway/request.h"

void exchange_begin(struct request *request); // may already set the reply; the body is then discarded
void exchange_write(struct request *request, const char *bytes, size_t length);
void exchange_finish(struct request *request); // leaves the final reply
