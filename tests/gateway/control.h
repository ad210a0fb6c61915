// The paths through which tests watch and steer the gateway. They are unsigned and never counted.
#pragma once

#include "tests/gateway/request.h"

#define CONTROL_PREFIX "/_lab/"

void control_write(struct request *request, const char *bytes, size_t length);
void control_finish(struct request *request);
void control_release(struct request *request); // once the reply has been sent

const char *control_set_faults(struct pool *pool, const char *text); // NULL, or what is wrong
