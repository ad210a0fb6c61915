// Reading what people type, in the same way whatever the program's locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SPACES " \t\r\n\v\f"
#define DIGITS "0123456789"

bool is_one_of(char character, const char *set);
char ascii_lower(char character);
// Whether the text is one of the words, which have spaces between them. Case is ignored, and _ counts as -.
bool is_word(const char *text, const char *words);
// Moves *text past a number that has no sign.
bool read_digits(const char **text, int base, uint64_t *number);
