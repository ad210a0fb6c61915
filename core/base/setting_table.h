// The one table of settings. The parser, the command's flags, its help and the manual all read it.
#pragma once

#include "core/base/settings.h"

enum setting_type {
    SETTING_ENDPOINTS,
    SETTING_DEVICES,
    SETTING_MODE,
    SETTING_LEVEL,
    SETTING_SIZE,
    SETTING_NUMBER,
    SETTING_KEY, // a number that is never shown
    SETTING_ADDRESS,
    SETTING_PATH,
};

struct setting {
    const char *name;
    const char *flag; // of the command, without its dashes; NULL if the command sets the variable itself
    const char *argument;
    enum setting_type type;
    size_t offset;        // in struct settings, for numbers and strings
    const char *fallback; // parsed when the variable is unset
    const char *unset;    // or else, what unset means
    uint64_t least, most;
    const char *help;
};

enum { SETTING_COUNT = 15 };
extern const struct setting setting_table[SETTING_COUNT];

// The setting whose name takes the fewest edits to reach from the first `length` bytes of `name`.
const struct setting *setting_nearest(const char *name, size_t length);
