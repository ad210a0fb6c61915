// One range of a download, fetched by RDMA into a pool buffer or straight into the program's own.
#pragma once

#include "core/transfer/sentinels.h"
#include "core/transfer/version.h"

enum window_state { WINDOW_WAITING, WINDOW_FLYING, WINDOW_READY, WINDOW_LOST };

struct window {
    uint64_t first; // in the object
    size_t length, delivered;
    enum window_state state;
    enum reason reason; // why it was lost
    bool blames_server; // lost in a way that the next request would be too
    bool pushed_back;   // by a 503, since the download last looked
    bool guessed;       // sent before the version was known
    bool is_opening;    // nothing has been delivered, so the program's own request is the quicker way after a silence
    bool rechecking;

    struct region *region;
    struct sentinels sentinels; // also says where the bytes are
    struct ticket ticket;
    struct leg leg, recheck;
    struct retry retry;
    struct window *prev, *next;
};

// Takes over a pool region.
struct window *window_in_pool(uint64_t first, size_t length, struct region *region);
struct window *window_in_buffer(uint64_t first, size_t length, struct region *region, struct buffer_use *buffer,
                                uint64_t offset);
// Sends it when due, and judges its response. Returns whether a request was started.
bool window_advance(struct window *window, struct transfer *transfer, const struct version *version);
void window_free(struct window *window, struct transfer *transfer);
