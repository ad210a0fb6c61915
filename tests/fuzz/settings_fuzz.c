// Each NUL-terminated piece of the input is a setting's value, whose first byte chooses the setting.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/settings_reading.h"

enum { MOST_VARIABLES = 32 };

static void check(const struct settings_reading *reading)
{
    const struct settings *settings = &reading->settings;
    assert(!settings->broken || reading->problem_count > 0);
    assert(settings->min_size >= 1 && settings->depth >= 1 && settings->window >= 1 && settings->chunk >= 1);
    for (size_t index = 0; index < settings->endpoint_count; index++) {
        const struct endpoint_setting *endpoint = &settings->endpoints[index];
        assert(endpoint->host_length > 0 && endpoint->host_length == strlen(endpoint->host));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *variables[MOST_VARIABLES + 1] = {0};
    size_t count = 0;
    for (size_t at = 0; at < size && count < MOST_VARIABLES; count++) {
        size_t choice = data[at++] % (SETTING_COUNT + 1), length = strnlen((const char *)data + at, size - at);
        bool known = choice < SETTING_COUNT;
        if (asprintf(&variables[count], "%s%s%.*s", known ? setting_table[choice].name : "S3SHUNT_", known ? "=" : "",
                     (int)length, data + at) < 0)
            abort();
        at += length + 1;
    }
    static struct settings_reading reading;
    char **real = environ;
    environ = variables;
    settings_read(&reading, "/");
    environ = real;
    check(&reading);
    settings_reading_free(&reading);
    while (count > 0)
        free(variables[--count]);
    return 0;
}
