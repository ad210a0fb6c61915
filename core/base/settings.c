#include "core/base/settings.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/settings_reading.h"
#include "core/base/text.h"

#define PREFIX "S3SHUNT_"
enum { LONGEST_VALUE = 16 * 1024, LONGEST_SHOWN = 80 };

static struct setting_problem *add_problem(struct settings_reading *reading, enum log_level level)
{
    reading->settings.broken |= level == LOG_ERROR;
    if (reading->problem_count < COUNT(reading->problems))
        reading->problem_count++;
    struct setting_problem *problem = &reading->problems[reading->problem_count - 1];
    *problem = (struct setting_problem){.level = level};
    return problem;
}

static void reject(struct settings_reading *reading, const struct setting *setting, const char *name, const char *why)
{
    // Other programs' variables are no reason to speak up, nor to give up.
    struct setting_problem *problem = add_problem(reading, name == setting->name ? LOG_ERROR : LOG_INFO);
    const char *typed = secure_getenv(name);
    problem->setting = setting;
    bool may_be_secret = !typed || setting->type == SETTING_KEY || strpbrk(typed, "@?");
    if (may_be_secret || strlen(typed) > LONGEST_SHOWN)
        snprintf(problem->cause, sizeof problem->cause, "%s cannot be used", name);
    else
        snprintf(problem->cause, sizeof problem->cause, "%s=\"%.*s\" cannot be used", name, LONGEST_SHOWN, typed);
    snprintf(problem->remedy, sizeof problem->remedy, "%s", why);
}

// A tidy copy of the variable in *value, which stays NULL if it is unset or empty.
static const char *fetch(const char *name, const struct setting *setting, char **value)
{
    const char *typed = secure_getenv(name);
    if (!typed)
        return NULL;
    if (strlen(typed) > LONGEST_VALUE)
        return "keep it under 16 KiB";
    if (!(*value = strdup(typed)))
        return "there was no memory to read it";
    (setting->type == SETTING_PATH ? value_tidy_path : value_tidy)(*value);
    if (!**value) {
        free(*value);
        *value = NULL;
    }
    return NULL;
}

static const char *make_absolute(char **path, const char *directory)
{
    const char *rest = *path, *home = secure_getenv("HOME");
    if (home && strncmp(rest, "~/", 2) == 0) {
        directory = home;
        rest += 2;
    } else if (rest[0] == '/' || !directory) {
        return NULL;
    }
    char *absolute;
    if (asprintf(&absolute, "%s/%s", directory, rest) < 0)
        return "there was no memory to read it";
    free(*path);
    *path = absolute;
    return NULL;
}

static void *field_of(struct settings_reading *reading, const struct setting *setting)
{
    return (char *)&reading->settings + setting->offset;
}

struct bounds_text {
    char text[96];
};

static const char *store_number(struct settings_reading *reading, const struct setting *setting, const char *text,
                                struct bounds_text *bounds)
{
    bool is_size = setting->type == SETTING_SIZE;
    uint64_t number;
    const char *problem = (is_size ? value_parse_size : value_parse_number)(text, &number);
    if (problem)
        return problem;
    if (number >= setting->least && number <= setting->most) {
        *(uint64_t *)field_of(reading, setting) = number;
        return NULL;
    }
    if (is_size)
        snprintf(bounds->text, sizeof bounds->text, "write a size from %s to %s, with its unit",
                 size_text(setting->least).text, size_text(setting->most).text);
    else
        snprintf(bounds->text, sizeof bounds->text, "write a number from %lu to %lu", setting->least, setting->most);
    return bounds->text;
}

static const char *store_scalar(struct settings_reading *reading, const struct setting *setting, const char *text,
                                struct bounds_text *bounds)
{
    if (setting->type == SETTING_MODE)
        return value_parse_mode(text, &reading->settings.mode);
    if (setting->type == SETTING_LEVEL)
        return value_parse_level(text, &reading->settings.log_level);
    return store_number(reading, setting, text, bounds);
}

static const char *store(struct settings_reading *reading, const struct setting *setting, char **value,
                         const char *directory, struct bounds_text *bounds)
{
    const char *problem;
    switch (setting->type) {
    case SETTING_ENDPOINTS:
        if ((problem = value_parse_endpoints(*value, reading->endpoints, &reading->settings.endpoint_count)))
            reading->settings.endpoint_count = 0;
        return problem;
    case SETTING_DEVICES:
        return value_parse_devices(*value, reading->devices, &reading->settings.device_count);
    case SETTING_ADDRESS:
    case SETTING_PATH:
        problem = setting->type == SETTING_PATH ? make_absolute(value, directory) : value_check_address(*value);
        *(const char **)field_of(reading, setting) = problem ? NULL : *value;
        return problem;
    default:
        return store_scalar(reading, setting, *value, bounds);
    }
}

static void read_setting(struct settings_reading *reading, const struct setting *setting, const char *directory)
{
    struct bounds_text bounds;
    if (setting->fallback)
        store_scalar(reading, setting, setting->fallback, &bounds);
    const char *names[] = {setting->name, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"};
    size_t name_count = setting->type == SETTING_ENDPOINTS ? COUNT(names) : 1;
    char **value = &reading->values[setting - setting_table];
    const char *problem = NULL;
    for (size_t name = 0; name < name_count && !*value && !problem; name++) {
        problem = fetch(names[name], setting, value);
        if (*value)
            problem = store(reading, setting, value, directory, &bounds);
        if (problem)
            reject(reading, setting, names[name], problem);
    }
}

static void find_unknown_names(struct settings_reading *reading)
{
    for (char **variable = environ; variable && *variable; variable++) {
        if (strncasecmp(*variable, PREFIX, strlen(PREFIX)) != 0 || reading->problem_count == COUNT(reading->problems))
            continue;
        size_t length = strcspn(*variable, "=");
        const char *nearest = setting_nearest(*variable, length)->name;
        if (length == strlen(nearest) && memcmp(*variable, nearest, length) == 0)
            continue;
        struct setting_problem *problem = add_problem(reading, LOG_WARNING);
        snprintf(problem->cause, sizeof problem->cause, "%.*s is not a setting and has no effect",
                 length < LONGEST_SHOWN ? (int)length : LONGEST_SHOWN, *variable);
        snprintf(problem->remedy, sizeof problem->remedy, "did you mean %s?", nearest);
    }
}

void settings_read(struct settings_reading *reading, const char *directory)
{
    reading->settings = (struct settings){.endpoints = reading->endpoints, .devices = reading->devices};
    reading->problem_count = 0;
    memset(reading->values, 0, sizeof reading->values);
    for (size_t index = 0; index < SETTING_COUNT; index++)
        read_setting(reading, &setting_table[index], directory);
    if (reading->settings.min_size == 0)
        reading->settings.min_size = 1; // an empty body has nothing to move
    find_unknown_names(reading);
}

void settings_reading_free(struct settings_reading *reading)
{
    for (size_t index = 0; index < SETTING_COUNT; index++)
        free(reading->values[index]);
}

static struct settings_reading process_reading;
static char *start_directory;

// The user meant a relative name from where the program started, and it may move before its first request.
__attribute__((constructor)) static void remember_start_directory(void)
{
    int saved_errno = errno;
    for (size_t index = 0; index < SETTING_COUNT && !start_directory; index++) {
        const struct setting *setting = &setting_table[index];
        const char *path = setting->type == SETTING_PATH ? secure_getenv(setting->name) : NULL;
        if (path && path[0] != '/')
            start_directory = getcwd(NULL, 0);
    }
    errno = saved_errno;
}

static void read_for_process(void)
{
    settings_read(&process_reading, start_directory);
}

const struct settings *settings_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT; // glibc starts it over in a child that was forked half way
    static atomic_bool announced;
    if (atomic_load_explicit(&announced, memory_order_acquire))
        return &process_reading.settings;
    int saved_errno = errno;
    pthread_once(&once, read_for_process);
    // Logging asks for the settings, so it waits until they are read.
    if (!atomic_exchange(&announced, true))
        for (size_t index = 0; index < process_reading.problem_count; index++) {
            const struct setting_problem *problem = &process_reading.problems[index];
            log_message(problem->level, "%s%s: %s", problem->cause,
                        problem->level == LOG_WARNING ? "" : ", so RDMA is off", problem->remedy);
        }
    errno = saved_errno;
    return &process_reading.settings;
}
