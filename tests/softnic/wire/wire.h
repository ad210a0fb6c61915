// What a card does when a request arrives. It runs in the server's process.
#pragma once

#include "tests/softnic/wire/world.h"

#include <stddef.h>

struct request {
    enum target_kind kind;
    uint32_t qp_number;
    struct in6_addr gid; // this and the next two: DC only
    uint16_t lid;
    uint64_t dc_key;
    uint32_t rkey;
    uint64_t address;
    bool write;
    void *local;
    size_t length;
};

bool nic_move(const struct request *request);
// Why nothing reaches the target now, or NULL.
const char *nic_path_fault(const struct target *target);
// `device` may be ANY_DEVICE.
void nic_refuse(int device, const char *subject, const char *why);
