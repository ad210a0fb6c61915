#include "core/s3/bucket.h"
#include "core/transfer/plan.h"
#include "core/transfer/sentinels.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static unsigned short seed[3] = {1, 2, 3};

// Evenly spread over orders of magnitude.
static uint64_t draw_below_power(unsigned bits)
{
    uint64_t wide = (uint64_t)nrand48(seed) << 31 | (uint64_t)nrand48(seed);
    return wide & ((UINT64_C(1) << (1 + (uint64_t)nrand48(seed) % bits)) - 1);
}

static void windows_cover_a_range_without_slivers(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        size_t window = 64 * KIB + draw_below_power(23);
        uint64_t length = SENTINEL_SIZE + draw_below_power(28), remaining = length, count = 0;
        for (size_t next; remaining > 0; remaining -= next, count++) {
            next = plan_window(remaining, window);
            assert_in_range(next, length < window / 4 ? length : window / 4, remaining < window ? remaining : window);
        }
        assert_in_range(count, 1, length / window + 2);
    }
}

static void parts_keep_within_the_limits_of_s3(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t length = 1 + draw_below_power(45), least = plan_least_part(length);
        assert_true(least >= SMALLEST_PART && least * MOST_PARTS >= length);
        assert_true(least == SMALLEST_PART || (least - MIB) * MOST_PARTS < length);
        assert_in_range(plan_part(length), least, least > 8 * MIB ? least : 8 * MIB);
    }
}

static void the_windows_in_flight_cover_the_delay_and_little_more(void **state)
{
    (void)state;
    assert_int_equal(plan_depth(0, 8 * MIB), 2);
    assert_int_equal(plan_depth(200, 8 * MIB), 2);
    assert_in_range(plan_depth(5 * MILLISECOND, 8 * MIB), 5, 8);
    for (micros delay = 100; delay < 10 * SECOND; delay *= 2)
        assert_true(plan_depth(delay, MIB) <= plan_depth(2 * delay, MIB));
}

static uint64_t likely_after(uint64_t before_last, uint64_t last)
{
    return bucket_likely_size(&(struct bucket){.recent_sizes = {last, before_last}});
}

static void one_small_object_ends_the_guessing(void **state)
{
    (void)state;
    assert_int_equal(likely_after(0, 0), 0);
    assert_int_equal(likely_after(100, GIB), 0);
    assert_int_equal(likely_after(GIB, 100), 0);
    assert_int_equal(likely_after(GIB, GIB), GIB);
    assert_int_equal(likely_after(GIB, 9 * MIB), 9 * MIB);
}

static void a_guess_is_whole_windows_of_at_most_half_the_likely_size(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t likely = draw_below_power(40), window = 64 * KIB + draw_below_power(26);
        uint64_t guess = plan_guess(likely, window);
        assert_int_equal(guess % window, 0);
        assert_in_range(likely / 2, guess, guess + window - 1);
    }
}

// As a window does: a doubtful last word is marked again and fetched again, by a server that is just as short.
static bool passes_as_delivered(char *window, const char *object, size_t length, size_t missing)
{
    struct sentinels sentinels = {.data = window, .length = length};
    assert_true(sentinels_place(&sentinels));
    memcpy(window, object, length - missing);
    if (sentinels_check(&sentinels) == DELIVERY_DOUBTFUL) {
        assert_true(sentinels_place_tail(&sentinels));
        memcpy(window, object, length - missing);
    }
    return sentinels_check(&sentinels) == DELIVERY_WHOLE;
}

static void sentinels_pass_every_whole_delivery_and_no_short_one(void **state)
{
    (void)state;
    static char object[200 << 10], window[sizeof object];
    for (size_t i = 0; i < sizeof object; i++)
        object[i] = (char)nrand48(seed);
    for (int round = 0; round < 20000; round++) {
        size_t length = SENTINEL_SIZE + (round % 2 ? SENTINEL_STRIDE - 16 + (size_t)round % 40 : draw_below_power(17));
        size_t missing = round % 3 ? 1 + draw_below_power(12) % length : 0;
        assert_int_equal(passes_as_delivered(window, object, length, missing), missing == 0);
        if (missing == 0)
            assert_memory_equal(window, object, length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_cover_a_range_without_slivers),
        cmocka_unit_test(parts_keep_within_the_limits_of_s3),
        cmocka_unit_test(the_windows_in_flight_cover_the_delay_and_little_more),
        cmocka_unit_test(one_small_object_ends_the_guessing),
        cmocka_unit_test(a_guess_is_whole_windows_of_at_most_half_the_likely_size),
        cmocka_unit_test(sentinels_pass_every_whole_delivery_and_no_short_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
