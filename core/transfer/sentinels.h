// Random marks in a window, which show whether a server really wrote what it reported.
#pragma once

#include "core/buffer/buffer.h"

enum { SENTINEL_SIZE = 8, SENTINEL_STRIDE = 64 << 10 };

// At least SENTINEL_SIZE bytes: ours at `data`, or the program's at `offset` in its buffer.
struct sentinels {
    char *data;
    struct buffer_use *buffer;
    uint64_t offset;
    size_t length;

    uint64_t seed, tail;
    uint64_t *saved; // what the marks replaced in the program's buffer
};

enum delivery {
    DELIVERY_WHOLE,
    DELIVERY_MISSING,
    // All is overwritten but perhaps the last byte, which equals its mark. One whole delivery in 256 looks like this.
    DELIVERY_DOUBTFUL,
};

bool sentinels_place(struct sentinels *sentinels);
// After DELIVERY_DOUBTFUL: marks the last word with the complement of what it holds, for a second fetch to settle.
bool sentinels_place_tail(struct sentinels *sentinels);
enum delivery sentinels_check(struct sentinels *sentinels);
// With `restore`, puts back what the program's buffer held. The server's key must be dead by then.
void sentinels_clear(struct sentinels *sentinels, bool restore);
