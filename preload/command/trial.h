// One transfer on the product's own path: a child of this command makes it under the preload and reports on it.
#pragma once

#include <stdint.h>

#include "core/base/reason.h"
#include "core/base/settings.h"

struct trial {
    bool by_rdma;
    enum reason reason;
    enum dialect_id dialect; // the one that was asked for; for DIALECT_AUTO, the one that the library chose
    char detail[512];
    char version[256]; // of what a PUT stored
    uint32_t crc;      // of what a GET delivered
};

// `endpoint` becomes the child's only one.
void trial_run(const struct endpoint_setting *endpoint, const char *method, const char *url, uint64_t size,
               struct trial *trial);
