// An upload's payload as it comes out of the program's read callback, each byte asked for once.
#pragma once

#include "core/transfer/machine.h"

struct source {
    struct transfer *transfer;
    struct chunked *chunked; // NULL for a plain body
    char *scratch;           // framed bytes, or bytes past the declared end
    size_t scratch_start, scratch_end;
    uint64_t consumed; // from the program, not counting what waits in the scratch buffer
};

enum fill {
    FILL_MORE,
    FILL_DONE,
    FILL_PAUSED,
    FILL_STOPPED, // the transfer has failed
    FILL_ODD,     // the body is not what its headers declared
};

bool source_open(struct source *source, struct transfer *transfer, bool framed);
// Produces up to `room` payload bytes, with at most one call to the program.
enum fill source_read(struct source *source, char *into, size_t room, size_t *count);
// After the last payload byte: reads the trailers and the end of the body.
enum fill source_finish(struct source *source);
const char *source_trailer(const struct source *source, const char *name);
// `payload` holds all that was produced.
size_t source_replay(struct source *source, const char *payload, uint64_t offset, char *into, size_t room);
void source_forget(struct source *source);
void source_close(struct source *source);
