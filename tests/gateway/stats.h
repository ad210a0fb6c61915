// What the gateway saw: counters, a log of requests, and the multipart uploads that are open.
#pragma once

#include "tests/gateway/request.h"

enum counter {
    HTTP_PUT_BYTES,
    HTTP_GET_BYTES,
    RDMA_PUT_BYTES,
    RDMA_GET_BYTES,
    REQUESTS,
    TOKEN_REQUESTS,
    EMPTY_PUTS,
    CONNECTIONS,
    DECLINES,
    RDMA_FAILURES,
    SLOW_DOWNS,
    OVERWRITES,
    LATE_WRITES_REFUSED,
    LATE_WRITES_LANDED,
    REDIRECTED_REQUESTS,
    REDIRECTED_TOKENS,
    PEAK_TOKENS_IN_FLIGHT,
    COUNTER_COUNT
};

void stats_add(enum counter counter, uint64_t amount);
void stats_enter(struct request *request);
void stats_leave(struct request *request);         // logs it, the first time
void stats_track_uploads(struct request *request); // given the back end's reply
bool stats_upload_has_checksums(const char *id);

void stats_reset(void);
void stats_reply_counters(struct request *request);
void stats_reply_log(struct request *request);
