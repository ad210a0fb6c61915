#include "core/s3/xml.h"

#include <expat.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

// A full page of a thousand parts is a quarter of a megabyte.
enum { LARGEST_DOCUMENT = 8 << 20, DEEPEST_ELEMENT = 32 };

// Our copy of expat uses these two in place of libc's; shims/meson.build says why.
FILE *expat_stderr;
void expat_random(void *bytes, size_t length);

// It only salts a hash table, so a kernel that will not give random bytes leaves zeros.
void expat_random(void *bytes, size_t length)
{
    if (getrandom(bytes, length, GRND_NONBLOCK) != (ssize_t)length)
        memset(bytes, 0, length);
}

static void connect_stderr(void)
{
    expat_stderr = stderr;
}

struct search {
    XML_Parser parser;
    const char *wanted[DEEPEST_ELEMENT + 1]; // wanted[n] is the rest of the path once n elements have matched
    unsigned depth, matched;
    bool found;
    struct text *value;
};

static bool inside_target(const struct search *search)
{
    return !search->found && search->matched == search->depth && !*search->wanted[search->matched];
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct search *search = context;
    if (++search->depth > DEEPEST_ELEMENT) {
        XML_StopParser(search->parser, XML_FALSE);
        return;
    }
    const char *colon = strrchr(name, ':'), *local = colon ? colon + 1 : name;
    const char *wanted = search->wanted[search->matched];
    size_t length = strcspn(wanted, "/");
    if (search->matched + 1 == search->depth && strncmp(local, wanted, length) == 0 && !local[length])
        search->wanted[++search->matched] = wanted + length + (wanted[length] == '/');
}

static void on_end(void *context, const char *name)
{
    (void)name;
    struct search *search = context;
    search->found |= inside_target(search);
    if (search->matched == search->depth--)
        search->matched--;
}

static void on_text(void *context, const char *bytes, int length)
{
    struct search *search = context;
    if (inside_target(search))
        text_append(search->value, bytes, (size_t)length);
}

// S3 never sends one, and without it there are no entities to expand.
static void on_doctype(void *context, const char *name, const char *system_id, const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    XML_StopParser(((struct search *)context)->parser, XML_FALSE);
}

static bool parse(struct search *search, const char *bytes, size_t length)
{
    static pthread_once_t connected = PTHREAD_ONCE_INIT;
    pthread_once(&connected, connect_stderr);
    search->parser = XML_ParserCreate(NULL);
    if (!search->parser)
        return false;
    XML_SetUserData(search->parser, search);
    XML_SetElementHandler(search->parser, on_start, on_end);
    XML_SetCharacterDataHandler(search->parser, on_text);
    XML_SetStartDoctypeDeclHandler(search->parser, on_doctype);
    bool well_formed = XML_Parse(search->parser, bytes, (int)length, XML_TRUE) == XML_STATUS_OK;
    XML_ParserFree(search->parser);
    return well_formed;
}

bool xml_find(const struct text *document, const char *path, struct text *value)
{
    if (document->failed || document->length > LARGEST_DOCUMENT)
        return false;
    const char *bytes = text_string(document);
    size_t padding = strspn(bytes, " \t\r\n"), before = value->length;
    struct search search = {.wanted = {path}, .value = value};
    if (parse(&search, bytes + padding, document->length - padding) && search.found && !value->failed)
        return true;
    value->length = before;
    if (value->data)
        value->data[before] = '\0';
    return false;
}

void xml_add_element(struct text *document, const char *name, const char *value)
{
    // A parser would turn a bare carriage return into a line feed.
    static const char special[] = "&<>\r";
    static const char *const escapes[] = {"&amp;", "&lt;", "&gt;", "&#13;"};
    text_format(document, "<%s>", name);
    while (*value) {
        size_t plain = strcspn(value, special);
        text_append(document, value, plain);
        value += plain;
        if (*value)
            text_add(document, escapes[strchr(special, *value++) - special]);
    }
    text_format(document, "</%s>", name);
}
