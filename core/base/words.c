#include "core/base/words.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

void blank_out(char *text, const char *unwanted)
{
    while ((text = strstr(text, unwanted)))
        memset(text, ' ', strlen(unwanted));
}

bool is_word(const char *text, const char *words)
{
    for (const char *word = words; *word; word += strspn(word, " ")) {
        size_t length = strcspn(word, " "), same = 0;
        while (same < length && (text[same] == '_' ? '-' : ascii_lower(text[same])) == word[same])
            same++;
        if (same == length && !text[same])
            return true;
        word += length;
    }
    return false;
}

bool read_digits(const char **text, int base, uint64_t *number)
{
    if (!is_one_of(**text, DIGITS))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, base);
    *text = end;
    return errno == 0;
}
