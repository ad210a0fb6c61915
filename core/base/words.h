// Reading what people type, in the same way whatever the program's locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SPACES " \t\r\n\v\f"
#define DIGITS "0123456789"
#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" // comes along with text that is copied from a web page

bool is_one_of(char character, const char *set);
// tolower follows the program's locale, in which I may not become i. Inline, since signing calls it for each byte.
static inline char ascii_lower(char character)
{
    return (char)(character >= 'A' && character <= 'Z' ? character + ('a' - 'A') : character);
}
// Puts spaces wherever `unwanted` stands.
void blank_out(char *text, const char *unwanted);
// Whether the text is one of the words, which have spaces between them. Case is ignored, and _ counts as -.
bool is_word(const char *text, const char *words);
// Moves *text past a number that has no sign.
bool read_digits(const char **text, int base, uint64_t *number);
