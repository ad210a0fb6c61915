// The embedded back end: enough S3 for objects, ranges, listings and multipart uploads.
#pragma once

#include "tests/gateway/request.h"

extern const struct backend directory_backend;
