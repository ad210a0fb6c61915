#include "preload/command/findings.h"

#include <stdarg.h>
#include <stdlib.h>

#include "preload/command/output.h"

static json_t *kept; // NULL when printing text
static unsigned counts[GRADE_FAILURE + 1];
static const char *proved_dialect;

void findings_begin(bool as_json)
{
    kept = as_json ? json_array() : NULL;
}

// A file's name need not be UTF-8, which JSON must.
static json_t *lenient_string(char *text)
{
    json_t *string = json_string(text);
    for (char *at = text; !string && *at; at++)
        if (*at & 0x80)
            *at = '?';
    return string ? string : json_string(text);
}

static void add(enum grade grade, const char *check, const char *reason, char *message, const char *remedy)
{
    static const char *const names[] = {"ok", "note", "warning", "failure"};
    static const char *const labels[] = {"ok", "note", "WARN", "FAIL"};
    counts[grade]++;
    if (kept) {
        json_array_append_new(kept, json_pack("{ss ss ss* so ss*}", "check", check, "status", names[grade], "reason",
                                              reason, "message", lenient_string(message), "remedy", remedy));
        return;
    }
    print_line(stdout, "%-4s  %-11s  %s%s%s", labels[grade], check, reason ? reason : "", reason ? ": " : "", message);
    if (remedy)
        print_line(stdout, "%19sFix: %s", "", remedy);
    fflush(stdout);
}

void finding(enum grade grade, const char *check, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    OWNED char *message = format_list(format, arguments);
    va_end(arguments);
    add(grade, check, NULL, message, remedy);
}

void finding_reason(enum reason reason, const char *check, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    OWNED char *message = format_list(format, arguments);
    va_end(arguments);
    add(GRADE_FAILURE, check, reason_text(reason)->name, message, remedy ? remedy : reason_text(reason)->remedy);
}

void findings_set_dialect(const char *dialect)
{
    proved_dialect = dialect;
}

bool findings_end(void)
{
    unsigned failures = counts[GRADE_FAILURE];
    if (kept) {
        json_auto_t *whole = json_pack("{sb ss? so}", "ok", !failures, "dialect", proved_dialect, "findings", kept);
        print_json(whole);
    } else if (failures) {
        printf("\n%u %s in the way of RDMA.\n", failures, failures == 1 ? "failure stands" : "failures stand");
    } else if (proved_dialect) {
        printf("\nRDMA works, in the %s dialect.\n", proved_dialect);
    } else {
        puts("\nNothing failed, but no bytes were moved. For proof, run s3shunt doctor s3://BUCKET.");
    }
    return !failures;
}
