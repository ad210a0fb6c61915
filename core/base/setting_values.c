#include "core/base/setting_values.h"

#include <stdio.h>
#include <string.h>

#include "core/base/text.h"
#include "core/base/words.h"

static void keep(char *text, size_t start, size_t end)
{
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
}

static void trim(char *text)
{
    size_t start = strspn(text, SPACES), end = strlen(text);
    while (end > start && is_one_of(text[end - 1], SPACES))
        end--;
    keep(text, start, end);
}

void value_tidy_path(char *text)
{
    if (strncmp(text, BOM, strlen(BOM)) == 0)
        memset(text, ' ', strlen(BOM));
    trim(text);
    size_t length = strlen(text);
    if (length >= 2 && is_one_of(text[0], "\"'") && text[length - 1] == text[0])
        keep(text, 1, length - 1);
}

void value_tidy(char *text)
{
    blank_out(text, BOM);
    blank_out(text, NO_BREAK_SPACE);
    blank_out(text, "\"");
    blank_out(text, "'");
    for (char *mark = text; (mark = strchr(mark, '#')); mark++)
        if (mark == text || is_one_of(mark[-1], SPACES))
            memset(mark, ' ', strcspn(mark, "\n"));
    trim(text);
}

const char *value_parse_number(const char *text, uint64_t *number)
{
    int base = text[0] == '0' && ascii_lower(text[1]) == 'x' ? 16 : 10;
    return read_digits(&text, base, number) && !*text ? NULL : "write a whole number, in decimal or after 0x";
}

const char *value_parse_size(const char *text, uint64_t *size)
{
    static const char *const units[] = {"b byte bytes", "k kb ki kib", "m mb mi mib", "g gb gi gib", "t tb ti tib"};
    const char *wrong = "write a size such as 65536, 512k, 8 MiB or 1.5G";
    uint64_t whole;
    if (!read_digits(&text, 10, &whole))
        return wrong;
    // Not strtod, whose decimal mark is the program's locale's.
    double fraction = 0, place = 1;
    if (*text == '.')
        while (is_one_of(*++text, DIGITS)) {
            place /= 10;
            fraction += place * (*text - '0');
        }
    text += strspn(text, SPACES);
    for (unsigned power = 0; power < COUNT(units); power++) {
        if (*text && !is_word(text, units[power]))
            continue;
        uint64_t unit = (uint64_t)1 << (10 * power);
        if (power == 0 && place < 1)
            return "a fraction needs a unit, as in 1.5G";
        if (whole >= UINT64_MAX / unit)
            return "it is too large";
        *size = whole * unit + (uint64_t)(fraction * (double)unit);
        return NULL;
    }
    return wrong;
}

struct size_text size_text(uint64_t size)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    unsigned power = 0;
    while (power + 1 < COUNT(units) && size >> (10 * (power + 1)))
        power++;
    uint64_t unit = (uint64_t)1 << (10 * power);
    struct size_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", size % unit != 0, (double)size / (double)unit, units[power]);
    return result;
}

static int find_word(const char *text, const char *const *choices, size_t count)
{
    for (size_t choice = 0; choice < count; choice++)
        if (is_word(text, choices[choice]))
            return (int)choice;
    return -1;
}

const char *value_parse_mode(const char *text, enum mode *mode)
{
    static const char *const modes[] = {[MODE_AUTO] = "auto on yes true 1",
                                        [MODE_OFF] = "off no false 0 disabled",
                                        [MODE_REQUIRE] = "require required"};
    int found = find_word(text, modes, COUNT(modes));
    if (found < 0)
        return "write auto, off or require";
    *mode = (enum mode)found;
    return NULL;
}

const char *value_parse_level(const char *text, enum log_level *level)
{
    static const char *const levels[] = {[LOG_OFF] = "off none quiet no false 0",
                                         [LOG_ERROR] = "error errors",
                                         [LOG_WARNING] = "warning warnings warn",
                                         [LOG_INFO] = "info",
                                         [LOG_DEBUG] = "debug trace"};
    int found = find_word(text, levels, COUNT(levels));
    if (found < 0)
        return "write off, error, warning, info or debug";
    *level = (enum log_level)found;
    return NULL;
}
