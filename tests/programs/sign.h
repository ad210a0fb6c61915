// A small signer that shares nothing with the product's.
#pragma once

#include "tests/programs/request.h"

#define SIGN_REGION "us-east-1"

// Signs the headers that the request has so far, unless the spec leaves that to libcurl or to no one.
void sign_request(struct request *request, const struct spec *spec);
