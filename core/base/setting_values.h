// The syntax of settings. A parser returns NULL, or else what is wrong in words that repeat nothing of the value.
// Parsers of lists cut their text up in place, and their results point into it.
#pragma once

#include "core/base/settings.h"

enum { MAX_ENDPOINTS = 64, MAX_DEVICES = 32 };

// Drops what editors, shells and env files leave around a file name: a BOM, white space and a pair of quotes.
void value_tidy_path(char *text);
// The same for any other value, in which comments and every quote go too.
void value_tidy(char *text);

const char *value_parse_number(const char *text, uint64_t *number);
const char *value_parse_size(const char *text, uint64_t *size);
const char *value_parse_mode(const char *text, enum mode *mode);
const char *value_parse_level(const char *text, enum log_level *level);
const char *value_check_address(const char *text);
const char *value_parse_endpoints(char *text, struct endpoint_setting endpoints[MAX_ENDPOINTS], size_t *count);
const char *value_parse_devices(char *text, struct device_setting devices[MAX_DEVICES], size_t *count);

// Such as "8 MiB" or "1.5 GiB". The result lives until the end of the caller's expression.
struct size_text {
    char text[24];
};
struct size_text size_text(uint64_t size);
