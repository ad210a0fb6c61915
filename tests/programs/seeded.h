// Bodies that are a function of a seed and an offset, so that any piece can be checked on its own.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

uint64_t seeded_word(uint64_t seed, uint64_t index);
void seeded_fill(uint64_t seed, uint64_t offset, char *data, size_t length);
bool seeded_matches(uint64_t seed, uint64_t offset, const char *data, size_t length);
