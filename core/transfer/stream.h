// A stretch of a download that comes over HTTP, straight through to the program.
#pragma once

#include "core/transfer/version.h"

struct stream {
    struct transfer *transfer;
    struct version *version;
    uint64_t position, end; // it is over when they meet
    bool its_turn;          // all that precedes it has been delivered
    bool paused, checked, foreign;
    size_t skip; // bytes that the program took from a piece before it paused
    struct leg leg;
    struct retry retry;
};

// The request goes out at once, while the credential is still good; its bytes wait for their turn.
void stream_start(struct stream *stream, uint64_t first, uint64_t end);
// Call once its turn has come. Fails the transfer if the bytes are not to be had.
enum step stream_step(struct stream *stream);
bool stream_is_open(const struct stream *stream);
void stream_stop(struct stream *stream);
