// The server's end of the four dialects.
#pragma once

#include "tests/gateway/request.h"

bool rdma_admit(struct request *request);    // decides what becomes of the token; false if that settles the reply
void rdma_pull(struct request *request);     // gives the back end the payload of a PUT
void rdma_conclude(struct request *request); // after the back end's success: delivers a GET and says what was done
void rdma_garble(struct request *request, const char *how);
