// Takes the fabric's place in the tests of core/buffer, and records what was registered.
#pragma once

#include "core/fabric/region.h"

struct region {
    void *data;
    size_t size;
    int dmabuf;
    uint64_t dmabuf_offset;
    struct grant grant;
};

extern struct fake_fabric {
    _Atomic int attempts, wraps, live;
    enum reason address_answer, dmabuf_answer;
} fake_fabric;
