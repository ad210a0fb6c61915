// One reading of the environment, with all that was wrong in it. The library keeps one; the command makes its own.
#pragma once

#include "core/base/setting_table.h"
#include "core/base/setting_values.h"

struct setting_problem {
    enum log_level level; // LOG_ERROR breaks the settings, LOG_WARNING is an unknown name, LOG_INFO an AWS variable
    const struct setting *setting; // NULL for an unknown name
    char cause[160], remedy[160];
};

struct settings_reading {
    struct settings settings;
    struct endpoint_setting endpoints[MAX_ENDPOINTS];
    struct device_setting devices[MAX_DEVICES];
    char *values[SETTING_COUNT]; // what the strings in `settings` point into
    struct setting_problem problems[SETTING_COUNT + 5];
    size_t problem_count;
};

// Relative file names are taken from `directory`, or left as they are if it is NULL.
void settings_read(struct settings_reading *reading, const char *directory);
void settings_reading_free(struct settings_reading *reading);
