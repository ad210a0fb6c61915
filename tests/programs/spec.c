#include "tests/programs/spec.h"

#include "tests/programs/must.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct word {
    const char *name, *values, *help;
    size_t offset;
    long fallback;
    bool number;
};

#define CHOICE_ROW(name, values, help) {#name, values, help, offsetof(struct spec, name), 0, false},
#define TEXT_ROW(name, help) {#name, NULL, help, offsetof(struct spec, name), 0, false},
#define NUMBER_ROW(name, fallback, help) {#name, NULL, help, offsetof(struct spec, name), fallback, true},
static const struct word words[] = {SPEC_WORDS(CHOICE_ROW, TEXT_ROW, NUMBER_ROW)};

// A choice points into its word's list of values, so it ends at a bar.
bool is(const char *choice, const char *value)
{
    size_t length = strcspn(choice, "|");
    return strlen(value) == length && strncmp(choice, value, length) == 0;
}

static void *field(struct spec *spec, const struct word *word)
{
    return (char *)spec + word->offset;
}

struct spec spec_defaults(void)
{
    struct spec spec = {0};
    for (const struct word *word = words; word < words + COUNT(words); word++) {
        if (word->number)
            *(long *)field(&spec, word) = word->fallback;
        else
            *(const char **)field(&spec, word) = word->values;
    }
    spec.endpoint = getenv("AWS_ENDPOINT_URL");
    spec.access = getenv("AWS_ACCESS_KEY_ID");
    spec.secret = getenv("AWS_SECRET_ACCESS_KEY");
    spec.bucket = "lab";
    return spec;
}

static long read_number(const char *value)
{
    char *unit = NULL;
    long number = strtol(value, &unit, 10);
    if (unit == value || (*unit && strcmp(unit, "k") != 0 && strcmp(unit, "m") != 0))
        errx(EXIT_MISUSE, "not a number: %s", value);
    if (*unit)
        number *= *unit == 'k' ? 1024 : 1024 * 1024;
    return number;
}

static const char *read_choice(const struct word *word, const char *value)
{
    const char *choice = word->values;
    while (!is(choice, value)) {
        choice = strchr(choice, '|');
        if (!choice)
            errx(EXIT_MISUSE, "%s is one of %s, not %s", word->name, word->values, value);
        choice++;
    }
    return choice;
}

static void read_word(struct spec *spec, const char *name, const char *value)
{
    if (strcmp(name, "header") == 0) {
        MUST(spec->header_count < SPEC_HEADERS);
        spec->headers[spec->header_count++] = value;
        return;
    }
    for (const struct word *word = words; word < words + COUNT(words); word++) {
        if (strcmp(name, word->name) != 0)
            continue;
        if (word->number)
            *(long *)field(spec, word) = read_number(value);
        else
            *(const char **)field(spec, word) = word->values ? read_choice(word, value) : value;
        return;
    }
    errx(EXIT_MISUSE, "unknown word: %s", name);
}

void spec_read(struct spec *spec, char *line)
{
    char *rest = NULL;
    for (char *value = strtok_r(line, " \n", &rest); value; value = strtok_r(NULL, " \n", &rest)) {
        const char *name = strsep(&value, "=");
        if (!value)
            errx(EXIT_MISUSE, "%s has no value", name);
        for (char *tilde = strchr(value, '~'); tilde; tilde = strchr(tilde, '~'))
            *tilde = ' ';
        read_word(spec, name, value);
    }
    if (!spec->endpoint || !spec->access || !spec->secret)
        errx(EXIT_MISUSE, "an endpoint and keys are needed: run this under scripts/lab");
}

void spec_print_help(FILE *out)
{
    fprintf(out, "  header=LINE\n      one more request header; may repeat\n");
    for (const struct word *word = words; word < words + COUNT(words); word++) {
        const char *kind = word->number ? "NUMBER" : "TEXT";
        fprintf(out, "  %s=%s\n      %s\n", word->name, word->values ? word->values : kind, word->help);
    }
}

bool spec_uploads(const struct spec *spec)
{
    return is(spec->op, "put") || is(spec->op, "part");
}

bool spec_posts_fields(const struct spec *spec)
{
    return spec_uploads(spec) && (is(spec->body, "fields") || is(spec->body, "copied-fields"));
}

long spec_first_byte(const struct spec *spec)
{
    long first = spec->range ? strtol(spec->range, NULL, 10) : 0;
    return first < 0 ? MAX(spec->size + first, 0) : first;
}
