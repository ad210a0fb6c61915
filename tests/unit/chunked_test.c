#include "core/s3/chunked.h"

#include <stdlib.h>
#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static char payload[1 << 20];

static size_t up_to(size_t most)
{
    size_t count = (size_t)random() % 300;
    return count < most ? count : most;
}

// Decodes in random steps, and checks that whatever was consumed replays exactly. Returns that count.
static size_t decode(struct chunked *chunked, const struct text *framed)
{
    size_t in = 0, out = 0, consumed, produced;
    for (bool good = true; good && in < framed->length; in += consumed, out += produced)
        good = chunked_decode(chunked, framed->data + in, up_to(framed->length - in), &consumed, payload + out,
                              up_to(sizeof payload - out), &produced);
    char piece[300];
    for (size_t at = 0; at < in; at += produced) {
        size_t room = up_to(sizeof piece);
        produced = chunked_replay(chunked, payload, at, piece, room);
        assert_int_equal(produced, room < in - at ? room : in - at);
        assert_memory_equal(piece, framed->data + at, produced);
    }
    assert_int_equal(chunked_replay(chunked, payload, in, piece, sizeof piece), 0);
    return in;
}

static void frame_random_body(struct text *body, struct text *framed)
{
    const char *end = random() % 2 ? "\r\n" : "\n";
    for (long chunks = random() % 12; chunks > 0; chunks--) {
        size_t size = 1 + up_to(SIZE_MAX);
        text_format(framed, random() % 2 ? "%zx%s" : "%08zX%s", size, end);
        while (size--) {
            char byte = "\r\n0a;\0"[random() % 6];
            text_append(body, &byte, 1);
            text_append(framed, &byte, 1);
        }
        text_add(framed, end);
    }
    text_format(framed, "0%sx-amz-checksum-crc32: y/Q5Jg== %s%s", end, random() % 2 ? end : "\n\r\n", end);
}

static void random_bodies_decode_and_replay_even_when_damaged(void **state)
{
    (void)state;
    for (int round = 0; round < 1000; round++) {
        struct text body = {0}, framed = {0};
        frame_random_body(&body, &framed);
        struct chunked *chunked = chunked_new(body.length), *damaged = chunked_new(body.length);
        assert_int_equal(decode(chunked, &framed), framed.length);
        assert_true(chunked_complete(chunked));
        assert_memory_equal(payload, text_string(&body), body.length);
        assert_string_equal(headers_get(chunked_trailers(chunked), "x-amz-checksum-crc32"), "y/Q5Jg==");
        framed.data[(size_t)random() % framed.length] = (char)random();
        decode(damaged, &framed);
        chunked_free(chunked);
        chunked_free(damaged);
        text_free(&body);
        text_free(&framed);
    }
}

static void bad_framing_stops_at_its_first_bad_byte(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "4\r\nabcd\r\n"},
        {"3", ";chunk-signature=ab\r\nabc"},
        {"\r", "\n3\r\nabc"},
        {"3\r", "abc"},
        {"3\r\nabc", "d\r\n"},
        {"2\r\nab\r\n0\r", "\n\r\n"},
        {"3\r\nabc\r\n", "1\r\nd"},
        {"3\r\nabc\r\n0\r\nno colon\r", "\n\r\n"},
        {"3\r\nabc\r\n0\r\na:b\r", "injected: c\r\n\r\n"},
        {"3\r\nabc\r\n0\r\n\r\n", "more"},
        {"3\r\nabc\r\n0\r\n\n\n\n", "\n"},
        {"3\r\nabc\r\n0\r\na:b\r\n", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct text framed = {0};
        text_format(&framed, "%s%s", cases[i][0], cases[i][1]);
        struct chunked *chunked = chunked_new(3);
        assert_int_equal(decode(chunked, &framed), strlen(cases[i][0]));
        assert_false(chunked_complete(chunked));
        chunked_free(chunked);
        text_free(&framed);
    }
}

static void the_record_is_bounded_unless_it_is_forgotten(void **state)
{
    (void)state;
    enum { CHUNKS = 100000 };
    struct text framed = {0};
    for (int i = 0; i < CHUNKS; i++)
        text_add(&framed, "1\r\nx\r\n");
    text_add(&framed, "0\r\n\r\n");
    struct chunked *recorded = chunked_new(CHUNKS), *forgotten = chunked_new(CHUNKS);
    assert_in_range(decode(recorded, &framed), 1, framed.length - 1);
    chunked_forget(forgotten);
    size_t consumed, produced;
    assert_true(chunked_decode(forgotten, framed.data, framed.length, &consumed, payload, CHUNKS, &produced));
    assert_true(chunked_complete(forgotten));
    assert_int_equal(produced, CHUNKS);
    assert_int_equal(chunked_replay(forgotten, payload, 0, framed.data, 1), 0);
    chunked_free(recorded);
    chunked_free(forgotten);
    text_free(&framed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_bodies_decode_and_replay_even_when_damaged),
        cmocka_unit_test(bad_framing_stops_at_its_first_bad_byte),
        cmocka_unit_test(the_record_is_bounded_unless_it_is_forgotten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
