// Takes aws-chunked framing off a body as it streams by, and can put the same framing back for a replay.
#pragma once

#include "core/base/text.h"
#include "core/s3/headers.h"

#include <stdint.h>

struct chunked;

// NULL without memory.
struct chunked *chunked_new(uint64_t decoded_length);
void chunked_free(struct chunked *chunked);

// Consumes framed bytes until they run out or `room` payload bytes are in `payload`; framing is still consumed when
// there is no room. Sets how many of each. False at the first byte that is malformed, past a limit, or beyond the
// declared length: that byte and the rest are not consumed, and what was consumed can still be replayed.
bool chunked_decode(struct chunked *chunked, const char *framed, size_t length, size_t *consumed, char *payload,
                    size_t room, size_t *produced);
// Whether the declared length, the last chunk and the trailers have all been seen.
bool chunked_complete(const struct chunked *chunked);
const struct headers *chunked_trailers(const struct chunked *chunked);
// No replay will follow: stop recording the framing, so that memory stays flat.
void chunked_forget(struct chunked *chunked);

// Copies up to `room` of the consumed bytes, exactly as they came, from framed position `offset`. `payload` holds all
// that was produced. Returns the count, 0 at the end. Sequential calls cost no more than the bytes they copy.
size_t chunked_replay(struct chunked *chunked, const char *payload, uint64_t offset, char *framed, size_t room);
