// The parts of an http or https URL, as spans of the string that was split.
#pragma once

#include "core/base/text.h"

#include <stdint.h>

struct span {
    const char *start;
    size_t length;
};
#define SPAN_FORMAT(span) (int)(span).length, (span).start

struct url {
    bool https;
    struct span host; // an IPv6 address keeps its brackets
    uint16_t port;    // 0 if the URL has none
    struct span path, query;
};

// False for other schemes, for credentials in the URL, and for anything that libcurl would refuse.
bool url_split(const char *string, struct url *url);
uint16_t url_port(const struct url *url);
// Appends scheme://host[:port].
void url_add_origin(struct text *text, const struct url *url);
// libcurl resolves "." and "..", which can lead into another bucket.
bool url_has_dot_segment(const struct url *url);
// Takes the next name=value off the front of a query.
bool query_next(struct span *query, struct span *name, struct span *value);
void query_add_escaped(struct text *text, const char *value);

bool span_is(struct span span, const char *string);
// Reads decimal digits and moves past them. False if there are none, or if they pass 2^63 - 1.
bool number_take(const char **cursor, uint64_t *number);
// The whole string must be the number. Takes NULL.
bool number_parse(const char *string, uint64_t *number);
