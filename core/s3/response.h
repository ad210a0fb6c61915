// An HTTP response, and the byte ranges that requests and responses name.
#pragma once

#include "core/base/text.h"
#include "core/s3/headers.h"

#include <stdint.h>

enum { RESPONSE_HEAD_LIMIT = 256 << 10, RESPONSE_HEADER_LIMIT = 2000, RESPONSE_BODY_LIMIT = 1 << 20 };

struct response {
    unsigned status;
    char status_line[128]; // without its line end
    struct headers headers;
    size_t head_size;
    bool head_complete;
    struct text body;
};

// Takes one line of the head, with its line end. Interim responses are dropped. False if malformed or past a limit.
bool response_add_line(struct response *response, const char *line, size_t length);
// Takes a whole head.
bool response_parse(struct response *response, const struct text *head);
// Keeps the HTTP version.
void response_set_status(struct response *response, unsigned status, const char *phrase);
void response_set_length(struct response *response, uint64_t length);
bool response_succeeded(const struct response *response);
// Whether the Code of the XML error contains this word, in any letter case.
bool response_error_mentions(const struct response *response, const char *word);
void response_free(struct response *response);

// Bytes [first, end) of an object of `size` bytes.
struct extent {
    uint64_t first, end, size;
};

// "first-last", the one form of range that states its own length. `size` is left 0.
bool range_parse(const char *range, struct extent *extent);
// What a 200 or a 206 carries, by its Content-Length or Content-Range.
bool response_extent(const struct response *response, struct extent *extent);
