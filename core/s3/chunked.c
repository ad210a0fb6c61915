#include "core/s3/chunked.h"

#include "core/base/hex.h"
#include "core/base/process.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 1024, MOST_TRAILERS = 16, MOST_CLOSING_LINES = 3 };
// The record of the framing may take this much, plus a share of the payload. S3's smallest chunk, 8 KiB, needs 1/340.
#define RECORD_ALLOWANCE MIB
enum { PAYLOAD_PER_RECORD_BYTE = 64 };

enum stage { STAGE_SIZE, STAGE_DATA, STAGE_DATA_END, STAGE_TRAILERS, STAGE_COMPLETE, STAGE_FAILED };

// Where a chunk's data begins: how much framing and how much payload lie before it.
struct mark {
    uint64_t framing, payload;
};

struct chunked {
    enum stage stage;
    uint64_t declared, decoded;
    uint64_t chunk_left;
    bool after_return;
    unsigned closing_lines;
    size_t line_length;
    char line[LONGEST_LINE + 1];
    struct headers trailers;

    bool forgotten;
    struct text framing; // every byte that is not payload
    struct text marks;   // an array of struct mark
};

static bool add_mark(struct chunked *chunked)
{
    if (!chunked->forgotten)
        text_append(&chunked->marks, &(struct mark){chunked->framing.length, chunked->decoded}, sizeof(struct mark));
    return !chunked->marks.failed;
}

struct chunked *chunked_new(uint64_t decoded_length)
{
    struct chunked *chunked = calloc(1, sizeof *chunked);
    if (!chunked)
        return NULL;
    chunked->declared = decoded_length;
    if (add_mark(chunked))
        return chunked;
    free(chunked);
    return NULL;
}

void chunked_forget(struct chunked *chunked)
{
    chunked->forgotten = true;
    text_free(&chunked->framing);
    text_free(&chunked->marks);
}

void chunked_free(struct chunked *chunked)
{
    if (!chunked)
        return;
    chunked_forget(chunked);
    headers_free(&chunked->trailers);
    free(chunked);
}

// Chunk extensions are refused with every other stray byte: they carry signatures, which we could not pass on.
static bool take_size_digit(struct chunked *chunked, char byte)
{
    int digit = hex_digit(byte);
    if (digit < 0 || chunked->chunk_left > UINT64_MAX / 16)
        return false;
    chunked->chunk_left = chunked->chunk_left * 16 + (unsigned)digit;
    return chunked->chunk_left <= chunked->declared - chunked->decoded;
}

static bool take_line_byte(struct chunked *chunked, char byte)
{
    if (chunked->line_length == LONGEST_LINE)
        return false;
    chunked->line[chunked->line_length++] = byte;
    if (chunked->stage == STAGE_SIZE)
        return take_size_digit(chunked, byte);
    return chunked->stage == STAGE_TRAILERS && ((byte >= ' ' && byte <= '~') || byte == '\t');
}

static bool add_trailer(struct headers *trailers, const char *line, size_t length)
{
    size_t name_length = strspn(line, "-_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (name_length == 0 || line[name_length] != ':' || trailers->count == MOST_TRAILERS)
        return false;
    const char *value = line + name_length + 1, *end = line + length;
    value += strspn(value, " \t");
    while (end > value && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    headers_add_span(trailers, line, name_length, value, (size_t)(end - value));
    return !trailers->failed;
}

static bool end_line(struct chunked *chunked)
{
    size_t length = chunked->line_length;
    chunked->line[length] = '\0';
    chunked->line_length = 0;
    chunked->after_return = false;
    switch (chunked->stage) {
    case STAGE_SIZE:
        chunked->stage = chunked->chunk_left ? STAGE_DATA : STAGE_TRAILERS;
        return chunked->chunk_left ? add_mark(chunked) : length > 0 && chunked->decoded == chunked->declared;
    case STAGE_DATA_END:
        chunked->stage = STAGE_SIZE;
        return true;
    default:
        if (length > 0)
            return add_trailer(&chunked->trailers, chunked->line, length);
        // Some clients end a trailer with both LF and CRLF, so more than one empty line may close the body.
        chunked->stage = STAGE_COMPLETE;
        return ++chunked->closing_lines <= MOST_CLOSING_LINES;
    }
}

static bool parse_framing(struct chunked *chunked, char byte)
{
    if (byte == '\n')
        return end_line(chunked);
    if (chunked->after_return)
        return false;
    chunked->after_return = byte == '\r';
    return chunked->after_return || take_line_byte(chunked, byte);
}

static bool take_framing(struct chunked *chunked, char byte)
{
    if (chunked->forgotten)
        return parse_framing(chunked, byte);
    size_t before = chunked->framing.length;
    if (before + chunked->marks.length >= RECORD_ALLOWANCE + chunked->decoded / PAYLOAD_PER_RECORD_BYTE)
        return false;
    text_append(&chunked->framing, &byte, 1);
    if (!chunked->framing.failed && parse_framing(chunked, byte))
        return true;
    chunked->framing.length = before;
    return false;
}

static size_t least(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

bool chunked_decode(struct chunked *chunked, const char *framed, size_t length, size_t *consumed, char *payload,
                    size_t room, size_t *produced)
{
    size_t in = 0, out = 0;
    while (in < length && chunked->stage != STAGE_FAILED) {
        if (chunked->stage != STAGE_DATA) {
            if (take_framing(chunked, framed[in]))
                in++;
            else
                chunked->stage = STAGE_FAILED;
            continue;
        }
        size_t count = least(chunked->chunk_left, least(length - in, room - out));
        if (count == 0)
            break;
        memmove(payload + out, framed + in, count);
        in += count;
        out += count;
        chunked->decoded += count;
        chunked->chunk_left -= count;
        if (chunked->chunk_left == 0)
            chunked->stage = STAGE_DATA_END;
    }
    *consumed = in;
    *produced = out;
    return chunked->stage != STAGE_FAILED;
}

bool chunked_complete(const struct chunked *chunked)
{
    return chunked->stage == STAGE_COMPLETE;
}

const struct headers *chunked_trailers(const struct chunked *chunked)
{
    return &chunked->trailers;
}

// The bytes from `offset` to the end of the run of payload or framing that it lies in.
static const char *run_at(const struct chunked *chunked, const char *payload, uint64_t offset, uint64_t *length)
{
    const struct mark *marks = (const void *)chunked->marks.data;
    size_t count = chunked->marks.length / sizeof *marks, at = 0;
    for (size_t beyond = count; beyond - at > 1;) {
        size_t middle = at + (beyond - at) / 2;
        if (marks[middle].framing + marks[middle].payload <= offset)
            at = middle;
        else
            beyond = middle;
    }
    struct mark next = at + 1 < count ? marks[at + 1] : (struct mark){chunked->framing.length, chunked->decoded};
    if (offset < marks[at].framing + next.payload) {
        *length = marks[at].framing + next.payload - offset;
        return payload + (offset - marks[at].framing);
    }
    *length = next.framing + next.payload - offset;
    return chunked->framing.data + (offset - next.payload);
}

size_t chunked_replay(struct chunked *chunked, const char *payload, uint64_t offset, char *framed, size_t room)
{
    uint64_t end = chunked->forgotten ? 0 : chunked->framing.length + chunked->decoded;
    size_t copied = 0;
    while (copied < room && offset + copied < end) {
        uint64_t length;
        const char *run = run_at(chunked, payload, offset + copied, &length);
        size_t count = least(length, room - copied);
        memcpy(framed + copied, run, count);
        copied += count;
    }
    return copied;
}
