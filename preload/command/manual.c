// `s3shunt manual PART` prints the parts of the documentation that come from the tables of settings and reasons.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/reason.h"
#include "core/base/setting_table.h"
#include "core/base/setting_values.h"
#include "core/base/text.h"
#include "preload/command/command.h"
#include "preload/command/output.h"

static char *default_and_range(const struct setting *setting)
{
    if (setting->type == SETTING_SIZE)
        return format_new("%s (from %s to %s)", setting->fallback, size_text(setting->least).text,
                          size_text(setting->most).text);
    if (setting->type == SETTING_NUMBER)
        return format_new("%s (from %" PRIu64 " to %" PRIu64 ")", setting->fallback, setting->least, setting->most);
    return format_new("%s", setting->fallback ? setting->fallback : setting->unset);
}

static void settings_markdown(void)
{
    puts("| Variable | Flag | Meaning | Default |\n|---|---|---|---|");
    for (const struct setting *setting = setting_table; setting < setting_table + SETTING_COUNT; setting++) {
        OWNED char *flag = setting->flag ? format_new("`--%s`", setting->flag) : format_new("none");
        OWNED char *fallback = default_and_range(setting);
        printf("| `%s` | %s | %s | %s |\n", setting->name, flag, setting->help, fallback);
    }
}

static void reasons_markdown(void)
{
    puts("| Reason | Cause | Remedy |\n|---|---|---|");
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        printf("| `%s` | %s | %s |\n", reason_text(reason)->name, reason_text(reason)->cause,
               reason_text(reason)->remedy);
}

// In roff a bare - is a hyphen, which cannot be pasted into a shell.
static void print_roff(char *line)
{
    for (const char *at = line; *at; at++)
        printf(*at == '-' ? "\\-" : "%c", *at);
    free(line);
}

static void settings_roff(void)
{
    for (const struct setting *setting = setting_table; setting < setting_table + SETTING_COUNT; setting++) {
        OWNED char *fallback = default_and_range(setting);
        print_roff(format_new(".TP\n.B %s\n%s\nDefault: %s.\n", setting->name, setting->help, fallback));
    }
}

static void flags_roff(void)
{
    for (const struct setting *setting = setting_table; setting < setting_table + SETTING_COUNT; setting++)
        if (setting->flag)
            print_roff(format_new(".TP\n.BI --%s \" %s\"\n%s\nSets\n.BR %s .\n", setting->flag, setting->argument,
                                  setting->help, setting->name));
}

static void reasons_roff(void)
{
    for (enum reason reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
        print_roff(format_new(".TP\n.B %s\n%s\n%s\n", reason_text(reason)->name, reason_text(reason)->cause,
                              reason_text(reason)->remedy));
}

int manual_main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } parts[] = {
        {"settings.md", settings_markdown}, {"reasons.md", reasons_markdown}, {"settings.man", settings_roff},
        {"flags.man", flags_roff},          {"reasons.man", reasons_roff},
    };
    for (size_t index = 0; argc == 2 && index < COUNT(parts); index++)
        if (strcmp(argv[1], parts[index].name) == 0) {
            parts[index].print();
            return EXIT_SUCCESS;
        }
    complain("the parts of the manual are settings.md, reasons.md, settings.man, flags.man and reasons.man");
    return EXIT_USAGE;
}
