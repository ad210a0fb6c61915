#include "core/transfer/source.h"

#include "core/s3/chunked.h"

#include <stdlib.h>
#include <string.h>

// What libcurl offers. Callbacks that frame a body size their chunks by it, and some cannot cope with much less.
enum { SCRATCH_SIZE = 64 << 10 };

bool source_open(struct source *source, struct transfer *transfer, bool framed)
{
    source->transfer = transfer;
    source->scratch = malloc(SCRATCH_SIZE);
    source->chunked = framed ? chunked_new(transfer->original.length) : NULL;
    return source->scratch && (source->chunked || !framed);
}

// FILL_DONE at the end of the body.
static enum fill ask_program(struct source *source, char *into, size_t room, size_t *count)
{
    struct driver *driver = source->transfer->driver;
    *count = 0;
    enum flow flow = driver->calls->read(driver, into, room, count);
    if (flow == FLOW_STOP)
        transfer_fail(source->transfer, FAILURE_STOPPED);
    return flow == FLOW_STOP ? FILL_STOPPED : flow == FLOW_PAUSE ? FILL_PAUSED : *count ? FILL_MORE : FILL_DONE;
}

static enum fill refill_scratch(struct source *source)
{
    if (source->scratch_start < source->scratch_end)
        return FILL_MORE;
    source->scratch_start = 0;
    return ask_program(source, source->scratch, SCRATCH_SIZE, &source->scratch_end);
}

static enum fill unframe(struct source *source, char *into, size_t room, size_t *count)
{
    size_t consumed = 0;
    bool well_formed = chunked_decode(source->chunked, source->scratch + source->scratch_start,
                                      source->scratch_end - source->scratch_start, &consumed, into, room, count);
    source->scratch_start += consumed;
    source->consumed += consumed;
    return well_formed && consumed > 0 ? FILL_MORE : FILL_ODD;
}

enum fill source_read(struct source *source, char *into, size_t room, size_t *count)
{
    *count = 0;
    enum fill fill = source->chunked ? refill_scratch(source) : ask_program(source, into, room, count);
    source->consumed += *count;
    if (fill == FILL_MORE && source->chunked)
        return unframe(source, into, room, count);
    return fill == FILL_DONE ? FILL_ODD : fill;
}

enum fill source_finish(struct source *source)
{
    enum fill fill = refill_scratch(source);
    if (fill == FILL_DONE)
        return !source->chunked || chunked_complete(source->chunked) ? FILL_DONE : FILL_ODD;
    if (fill != FILL_MORE)
        return fill;
    char nowhere;
    size_t none;
    return source->chunked ? unframe(source, &nowhere, 0, &none) : FILL_ODD;
}

const char *source_trailer(const struct source *source, const char *name)
{
    const struct headers *trailers = chunked_trailers(source->chunked);
    return trailers->count == 1 ? headers_get(trailers, name) : NULL;
}

size_t source_replay(struct source *source, const char *payload, uint64_t offset, char *into, size_t room)
{
    if (offset < source->consumed && source->chunked)
        return chunked_replay(source->chunked, payload, offset, into, room);
    uint64_t all = source->consumed + (source->scratch_end - source->scratch_start);
    if (offset >= all)
        return 0;
    bool in_payload = offset < source->consumed;
    size_t count = MIN(room, (in_payload ? source->consumed : all) - offset);
    memcpy(into, in_payload ? payload + offset : source->scratch + source->scratch_start + (offset - source->consumed),
           count);
    return count;
}

void source_forget(struct source *source)
{
    if (source->chunked)
        chunked_forget(source->chunked);
}

void source_close(struct source *source)
{
    if (source->chunked)
        chunked_free(source->chunked);
    free(source->scratch);
}
