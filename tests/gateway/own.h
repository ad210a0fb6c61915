// Requests that the gateway makes of its own back end.
#pragma once

#include "tests/gateway/request.h"

const char *own_create_bucket(struct pool *pool); // makes `lab` if absent. NULL, or what went wrong
bool own_enable_versioning(void);
bool own_overwrite(const struct request *of, char filler); // replaces the object with as many bytes of `filler`
