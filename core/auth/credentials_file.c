#include "core/auth/credentials_file.h"

#include "core/base/log.h"
#include "core/base/text.h"
#include "core/base/words.h"

#include <ini.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum field { FIELD_KEY_ID, FIELD_SECRET, FIELD_TOKEN, FIELD_COUNT };
enum { LONGEST_PROFILE = 256 };

struct parser {
    const char *next, *end;
    const char *path;
    size_t dirty; // how much of inih's buffer we have written to
    char profile[LONGEST_PROFILE + 1];
    char *fields[FIELD_COUNT];
    struct credentials *found;
};

static void wipe(char **string)
{
    if (*string)
        explicit_bzero(*string, strlen(*string));
    free(*string);
    *string = NULL;
}

static void add_pair(struct parser *parser, const char *token)
{
    const char *key_id = parser->fields[FIELD_KEY_ID], *secret = parser->fields[FIELD_SECRET];
    if (!key_id || !secret)
        return;
    if (parser->found->count >= MOST_KEYS_PER_FILE)
        log_message(LOG_WARNING, "%s: keys after the first %d are ignored", parser->path, MOST_KEYS_PER_FILE);
    else
        credentials_add(parser->found,
                        &(struct credential){key_id, secret, token ? token : "", parser->path, parser->profile});
}

static void end_profile(struct parser *parser)
{
    if (!parser->fields[FIELD_KEY_ID] != !parser->fields[FIELD_SECRET])
        log_message(LOG_WARNING, "%s: [%s] is ignored: its %s is missing, empty or misspelt", parser->path,
                    parser->profile, parser->fields[FIELD_KEY_ID] ? "aws_secret_access_key" : "aws_access_key_id");
    add_pair(parser, parser->fields[FIELD_TOKEN]);
    for (int field = 0; field < FIELD_COUNT; field++)
        wipe(&parser->fields[field]);
}

// Takes `[name]` and the config file's `[profile name]`. inih would cut a long name short, and so merge two profiles.
static void begin_profile(struct parser *parser, const char *header)
{
    static const char prefix[] = "profile";
    end_profile(parser);
    const char *name = header + 1 + strspn(header + 1, " \t");
    if (strncasecmp(name, prefix, strlen(prefix)) == 0 && strspn(name + strlen(prefix), " \t") > 0)
        name += strlen(prefix);
    name += strspn(name, " \t\"'");
    size_t length = strcspn(name, "]");
    while (length > 0 && strchr(" \t\"'", name[length - 1]))
        length--;
    *(char *)mempcpy(parser->profile, name, length < LONGEST_PROFILE ? length : LONGEST_PROFILE) = '\0';
}

// Sets the line's length, without its end.
static const char *next_line(struct parser *parser, size_t *length)
{
    static const char byte_order_mark[3] = BOM; // on any line, as files get concatenated
    const char *start = parser->next, *end = parser->end;
    if ((size_t)(end - start) >= sizeof byte_order_mark && memcmp(start, byte_order_mark, sizeof byte_order_mark) == 0)
        start += sizeof byte_order_mark;
    const char *at = start;
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    *length = (size_t)(at - start);
    at += at < end && *at == '\r';
    parser->next = at + (at < end && *at == '\n');
    return start;
}

// inih's fgets. It wipes each line after use, since inih frees its buffer as it is.
static char *read_line(char *buffer, int size, void *context)
{
    struct parser *parser = context;
    explicit_bzero(buffer, parser->dirty);
    if (parser->next == parser->end)
        return NULL;
    size_t length;
    const char *line = next_line(parser, &length);
    if (length >= (size_t)size) {
        log_message(LOG_WARNING, "%s: lines over %d bytes are ignored", parser->path, size - 1);
        length = 0;
    }
    *(char *)mempcpy(buffer, line, length) = '\0';
    parser->dirty = length;
    blank_out(buffer, NO_BREAK_SPACE);
    const char *first = buffer + strspn(buffer, " \t");
    if (*first == '[')
        begin_profile(parser, first);
    return buffer;
}

static enum field field_named(const char *name)
{
    static const struct {
        const char *name;
        enum field field;
    } names[] = {{"aws_access_key_id", FIELD_KEY_ID},
                 {"aws_secret_access_key", FIELD_SECRET},
                 {"aws_session_token", FIELD_TOKEN},
                 {"aws_security_token", FIELD_TOKEN}};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(name, names[i].name) == 0)
            return names[i].field;
    return FIELD_COUNT;
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    static const size_t longest[FIELD_COUNT] = {LONGEST_KEY_ID, LONGEST_SECRET, LONGEST_CREDENTIALS_LINE};
    (void)section;
    struct parser *parser = context;
    enum field field = field_named(name);
    if (field == FIELD_COUNT)
        return true;
    size_t length = strlen(value);
    if (length >= 2 && (value[0] == '"' || value[0] == '\'') && value[length - 1] == value[0]) {
        value++;
        length -= 2;
    }
    if (length > longest[field]) {
        log_message(LOG_WARNING, "%s: an %s over %zu bytes is ignored", parser->path, name, longest[field]);
        return true;
    }
    // Clients differ on which of two values counts, so both are kept.
    if (parser->fields[field] && field != FIELD_TOKEN)
        add_pair(parser, NULL);
    wipe(&parser->fields[field]);
    if (length > 0) {
        parser->fields[field] = strndup(value, length);
        parser->found->failed |= !parser->fields[field];
    }
    return true;
}

// Our copy of inih is hidden, so these reach no other user of it.
static void configure_inih(void)
{
    static char comment_starts[] = "#;";
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = LONGEST_CREDENTIALS_LINE + 1;
    ini_allow_realloc = false;
    ini_allow_multiline = false;
    ini_inline_comment_prefixes = comment_starts;
}

void credentials_parse(const char *bytes, size_t length, const char *path, struct credentials *found)
{
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure_inih);
    if (memchr(bytes, '\0', length)) {
        log_message(LOG_WARNING, "%s is ignored: it has zero bytes, as UTF-16 does; save it as UTF-8", path);
        return;
    }
    struct parser parser = {.next = bytes, .end = bytes + length, .path = path, .found = found};
    int first_bad_line = ini_parse_stream(read_line, &parser, on_setting, &parser);
    end_profile(&parser);
    found->failed |= first_bad_line < 0;
    if (first_bad_line > 0)
        log_message(LOG_WARNING, "%s: line %d is neither [profile] nor name = value, and is ignored", path,
                    first_bad_line);
}
