// Three bytes choose the declared length and the step sizes; the rest is a framed body. It must replay exactly.
#include "core/s3/chunked.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 3)
        return 0;
    size_t declared = data[0], step = data[1] + 1U, room = data[2] + 1U, length = size - 3;
    const char *framed = (const char *)data + 3;
    char *payload = malloc(declared + 1), *replayed = malloc(size);
    struct chunked *chunked = chunked_new(declared);
    size_t in = 0, out = 0, consumed, produced;
    for (bool good = true; good && in < length; in += consumed, out += produced) {
        good = chunked_decode(chunked, framed + in, step < length - in ? step : length - in, &consumed, payload + out,
                              room, &produced);
        assert(produced <= room && out + produced <= declared && (consumed > 0 || !good));
    }
    assert(!chunked_complete(chunked) || out == declared);
    size_t at = 0;
    while ((produced = chunked_replay(chunked, payload, at, replayed + at, room)) > 0)
        at += produced;
    assert(at == in && memcmp(replayed, framed, in) == 0);
    const struct headers *trailers = chunked_trailers(chunked);
    for (size_t i = 0; i < trailers->count; i++)
        assert(!strpbrk(trailers->items[i].name, "\r\n: ") && !strpbrk(trailers->items[i].value, "\r\n"));
    chunked_free(chunked);
    free(payload);
    free(replayed);
    return 0;
}
