#include "tests/gateway/xml.h"

#include <expat.h>
#include <inttypes.h>

struct reader {
    struct pool *pool;
    struct field **tail;
    const char *text;
};

void xml_text(FILE *out, const char *name, const char *text)
{
    if (!text)
        return;
    fprintf(out, "<%s>", name);
    for (; *text; text++) {
        if (*text == '<' || *text == '>' || *text == '&' || (unsigned char)*text < ' ')
            fprintf(out, "&#%d;", *text);
        else
            fputc(*text, out);
    }
    fprintf(out, "</%s>", name);
}

void xml_number(FILE *out, const char *name, uint64_t number)
{
    fprintf(out, "<%s>%" PRIu64 "</%s>", name, number, name);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)name;
    (void)attributes;
    ((struct reader *)context)->text = "";
}

static void on_text(void *context, const char *text, int length)
{
    struct reader *reader = context;
    reader->text = pool_format(reader->pool, "%s%.*s", reader->text, length, text);
}

static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    fields_add(reader->pool, reader->tail, name, reader->text);
    reader->tail = &(*reader->tail)->next;
    reader->text = "";
}

struct field *xml_elements(struct pool *pool, const char *document, size_t length)
{
    struct field *elements = NULL;
    struct reader reader = {pool, &elements, ""};
    XML_Parser parser = must(XML_ParserCreate(NULL));
    XML_SetUserData(parser, &reader);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    bool well_formed = XML_Parse(parser, document, (int)length, true) == XML_STATUS_OK;
    XML_ParserFree(parser);
    return well_formed ? elements : NULL;
}
