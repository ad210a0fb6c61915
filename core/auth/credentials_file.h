// The AWS credentials and config format.
#pragma once

#include "core/auth/credentials.h"

enum { LARGEST_CREDENTIALS_FILE = 4 << 20, LONGEST_CREDENTIALS_LINE = 64 << 10, MOST_KEYS_PER_FILE = 10000 };

// Adds every pair of key id and secret, in the file's order. `path` is their source, and names the file in warnings.
void credentials_parse(const char *bytes, size_t length, const char *path, struct credentials *found);
