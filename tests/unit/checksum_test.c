#include "core/checksum/checksum.h"

#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void digits_have_their_published_checksums(void **state)
{
    (void)state;
    static const char *const expected[] = {
        [CRC_64NVME] = "rosUhgp5mIg=", [CRC_32] = "y/Q5Jg==", [CRC_32C] = "4waSgw=="};
    char text[CHECKSUM_TEXT_SIZE];
    for (enum crc_kind kind = 0; kind < CRC_KIND_COUNT; kind++) {
        checksum_from_crc(kind, crc_update(kind, 0, "123456789", 9), text);
        assert_string_equal(text, expected[kind]);
        assert_int_equal(crc_update(kind, 0, NULL, 0), 0);
    }
}

static void hex_digests_are_respelt(void **state)
{
    (void)state;
    char text[CHECKSUM_TEXT_SIZE];
    assert_true(checksum_from_hex("25F9E794323b453885f5181f1b624d0b\"", 16, text));
    assert_string_equal(text, "JfnnlDI7RTiF9RgfG2JNCw==");
    assert_true(checksum_from_hex("e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", 32, text));
    assert_string_equal(text, "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=");
    assert_false(checksum_from_hex("25f", 2, text));
    assert_false(checksum_from_hex("UNSIGNED-PAYLOAD", 32, text));
}

static void parts_combine_to_the_whole(void **state)
{
    (void)state;
    static uint8_t data[100000];
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (uint8_t)random();
    for (int round = 0; round < 600; round++) {
        enum crc_kind kind = round % CRC_KIND_COUNT;
        size_t first = (size_t)random() % (sizeof data / 2) >> random() % 17;
        size_t second = (size_t)random() % (sizeof data / 2) >> random() % 17;
        uint64_t a = crc_update(kind, 0, data, first), b = crc_update(kind, 0, data + first, second);
        assert_int_equal(crc_combine(kind, a, b, second), crc_update(kind, 0, data, first + second));
        uint64_t huge = (uint64_t)random() << 12;
        assert_int_equal(crc_combine(kind, crc_combine(kind, a, b, second), b, huge),
                         crc_combine(kind, a, crc_combine(kind, b, b, huge), second + huge));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digits_have_their_published_checksums),
        cmocka_unit_test(hex_digests_are_respelt),
        cmocka_unit_test(parts_combine_to_the_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
