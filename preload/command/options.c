#include "preload/command/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/command/output.h"

enum { OWN_FLAG = 256, FIRST_SETTING, HELP_COLUMN = 28, HELP_WIDTH = 72 };

static void print_flag(const char *flag, const char *argument, const char *help)
{
    for (int column = printf("  --%s %s", flag, argument); *help; column = 0) {
        size_t length = strlen(help);
        if (length > HELP_WIDTH)
            length = (size_t)((const char *)memrchr(help, ' ', HELP_WIDTH) - help);
        printf("%*s%.*s\n", HELP_COLUMN - column, "", (int)length, help);
        help += length + strspn(help + length, " ");
    }
}

static void print_help(const struct syntax *syntax)
{
    puts(syntax->usage);
    print_flag(syntax->own_flag, "", syntax->own_flag_help);
    for (size_t index = 0; syntax->has_settings && index < SETTING_COUNT; index++) {
        const struct setting *setting = &setting_table[index];
        OWNED char *help = format_new("%s Sets %s (default: %s).", setting->help, setting->name,
                                      setting->fallback ? setting->fallback : setting->unset);
        if (setting->flag)
            print_flag(setting->flag, setting->argument, help);
    }
}

static void list_flags(const struct syntax *syntax, struct option *flags)
{
    *flags++ = (struct option){"help", no_argument, NULL, 'h'};
    *flags++ = (struct option){syntax->own_flag, no_argument, NULL, OWN_FLAG};
    for (int index = 0; syntax->has_settings && index < SETTING_COUNT; index++)
        if (setting_table[index].flag)
            *flags++ = (struct option){setting_table[index].flag, required_argument, NULL, FIRST_SETTING + index};
    *flags = (struct option){0};
}

// A list's flag may be repeated.
static void set_variable(const struct setting *setting, const char *value, bool again)
{
    bool adds = again && (setting->type == SETTING_ENDPOINTS || setting->type == SETTING_DEVICES);
    OWNED char *whole = adds ? format_new("%s,%s", getenv(setting->name), value) : format_new("%s", value);
    setenv(setting->name, whole, true);
}

// A bad variable leaves the program on HTTP, but whoever typed a bad flag is here to correct it.
static bool flags_are_good(const struct settings_reading *reading, const bool *given)
{
    bool good = true;
    for (size_t index = 0; index < reading->problem_count; index++) {
        const struct setting_problem *problem = &reading->problems[index];
        if (problem->level == LOG_ERROR && given[problem->setting - setting_table]) {
            complain("--%s: %s: %s", problem->setting->flag, problem->cause, problem->remedy);
            good = false;
        }
    }
    return good;
}

// Every process of a job then means the same file, wherever it starts.
static void export_absolute_paths(const struct settings_reading *reading)
{
    for (size_t index = 0; index < SETTING_COUNT; index++)
        if (setting_table[index].type == SETTING_PATH && reading->values[index])
            setenv(setting_table[index].name, reading->values[index], true);
}

const struct options *options_parse(int argc, char **argv, const struct syntax *syntax)
{
    static struct options options;
    struct option flags[SETTING_COUNT + 3];
    bool given[SETTING_COUNT] = {0};
    list_flags(syntax, flags);
    for (int flag; (flag = getopt_long(argc, argv, syntax->ends_at_operand ? "+:h" : ":h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            print_help(syntax);
            exit(EXIT_SUCCESS);
        } else if (flag == OWN_FLAG) {
            options.own_flag = true;
        } else if (flag >= FIRST_SETTING) {
            set_variable(&setting_table[flag - FIRST_SETTING], optarg, given[flag - FIRST_SETTING]);
            given[flag - FIRST_SETTING] = true;
        } else {
            OWNED char *typed = flag == '?' && optopt && optopt < OWN_FLAG
                                    ? format_new("-%c", optopt)
                                    : format_new("%.*s", (int)strcspn(argv[optind - 1], "="), argv[optind - 1]);
            complain("%s %s; see s3shunt %s --help", typed, flag == ':' ? "needs a value" : "is not an option",
                     argv[0]);
            exit(syntax->failure_status);
        }
    }
    options.operands = argv + optind;
    OWNED char *directory = getcwd(NULL, 0);
    settings_read(&options.reading, directory);
    if (!flags_are_good(&options.reading, given))
        exit(syntax->failure_status);
    export_absolute_paths(&options.reading);
    return &options;
}
