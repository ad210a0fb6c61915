#include "core/s3/xml.h"

#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// NULL for `expected` means that nothing is found, and then nothing may be appended.
static void assert_finds(const char *xml, const char *path, const char *expected)
{
    struct text document = {0}, value = {0};
    text_add(&document, xml);
    assert_int_equal(xml_find(&document, path, &value), expected != NULL);
    assert_string_equal(text_string(&value), expected ? expected : "");
    text_free(&document);
    text_free(&value);
}

static void the_first_element_at_the_path_is_found(void **state)
{
    (void)state;
    assert_finds("\n \n<?xml version='1.0'?>\n<A xmlns='u'><B>&quot;x&#34;</B><B>y</B></A>", "A/B", "\"x\"");
    assert_finds("<s:A xmlns:s='u'><s:B><![CDATA[<x>]]></s:B></s:A>", "A/B", "<x>");
    assert_finds("<A><X><B>no</B></X><BB>no</BB><B/></A>", "A/B", "");
    assert_finds("<A><P><N>1</N></P><P><S>5</S></P></A>", "A/P/S", "5");
    assert_finds("<Error><Code>x</Code></Error>", "Error", "");
    assert_finds("<X><A><B>no</B></A></X>", "A/B", NULL);
    assert_finds("<A><!-- <B>no</B> --></A>", "A/B", NULL);
}

static void unsound_documents_give_nothing(void **state)
{
    (void)state;
    assert_finds("", "A", NULL);
    assert_finds("<A><B>cut short</B>", "A/B", NULL);
    assert_finds("<A>x</A><A>y</A>", "A", NULL);
    assert_finds("<!DOCTYPE A [<!ENTITY e 'x'>]><A>&e;</A>", "A", NULL);
    struct text deep = {0};
    for (int i = 0; i < 200; i++)
        text_add(&deep, i < 100 ? "<A>" : "</A>");
    assert_finds(deep.data, "A", NULL);
    text_free(&deep);
}

static void written_text_stays_text(void **state)
{
    (void)state;
    static const char *const pieces[] = {"<", ">", "&", "\"", "'", "]]>", "</A>", "&amp;", "\r", "\n", " ", "é", "x"};
    for (int round = 0; round < 500; round++) {
        struct text value = {0}, document = {0};
        for (long count = random() % 10; count > 0; count--)
            text_add(&value, pieces[(size_t)random() % COUNT(pieces)]);
        xml_add_element(&document, "A", text_string(&value));
        assert_finds(document.data, "A", text_string(&value));
        text_free(&value);
        text_free(&document);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_element_at_the_path_is_found),
        cmocka_unit_test(unsound_documents_give_nothing),
        cmocka_unit_test(written_text_stays_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
