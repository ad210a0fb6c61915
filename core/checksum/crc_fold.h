// A CRC by carry-less multiplication, for vectors of any width. The including file first defines:
//
//   FOLD_FUNCTION   the name of the crc_function to make
//   FOLD_TARGET     the attribute that allows its instructions
//   wide            a vector of uint64_t, a whole number of lanes
//   wide_fold       for each lane of two vectors, the product of their low halves plus that of their high halves
//   multiply        the 128-bit product of two words
#pragma once

#include <string.h>

// Enough independent sums to hide the latency of a multiplication.
enum { SUMS = 8, WIDTH = sizeof(wide), LANES = WIDTH / CRC_LANE, STRIDE = SUMS * WIDTH };
enum { CACHE_LINE = 64, INTO_LEVEL_TWO = 2, WORTH_ALIGNING = 16384 };
_Static_assert((int)STRIDE <= (int)CRC_FARTHEST_FOLD, "no constant folds that far");

#define FOLD_STEP static inline __attribute__((always_inline)) FOLD_TARGET
#define UNROLLED _Pragma("GCC unroll 8")

FOLD_STEP wide load(const uint8_t *bytes)
{
    wide value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

FOLD_STEP wide fold_by(const struct crc_constants *constants, size_t distance)
{
    wide factors = {0};
    UNROLLED
    for (size_t i = 0; i < 2 * (size_t)LANES; i++)
        factors[i] = constants->folds[distance / CRC_LANE][i % 2];
    return factors;
}

FOLD_STEP crc_lane lane_fold(uint64_t low, uint64_t high, crc_lane factors)
{
    return multiply(low, factors[0]) ^ multiply(high, factors[1]);
}

// Barrett reduction of upper * x^64 + lower.
FOLD_STEP uint64_t reduce(const struct crc_constants *constants, uint64_t upper, uint64_t lower)
{
    uint64_t quotient = multiply(upper, constants->quotient)[0];
    uint64_t times_last_term = constants->polynomial >> 63 ? quotient : 0;
    return lower ^ multiply(quotient, constants->polynomial << 1 | 1)[1] ^ times_last_term;
}

FOLD_STEP uint64_t update_by_words(const struct crc_constants *constants, uint64_t state, const uint8_t *bytes,
                                   size_t length)
{
    uint64_t word;
    for (; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = reduce(constants, state ^ word, 0);
    }
    if (length == 0)
        return state;
    for (size_t i = 0; i < length; i++)
        state ^= (uint64_t)bytes[i] << 8 * i;
    return reduce(constants, state << (64 - 8 * length), state >> 8 * length);
}

// Folds one or more whole strides into a vector. `first` stands for their first vector.
FOLD_STEP wide fold_strides(const struct crc_constants *constants, wide first, const uint8_t *bytes, size_t length,
                            size_t ahead)
{
    wide sums[SUMS] = {first};
    UNROLLED
    for (size_t i = 1; i < SUMS; i++)
        sums[i] = load(bytes + i * WIDTH);
    wide factors = fold_by(constants, STRIDE);
    for (const uint8_t *next = bytes + STRIDE; next < bytes + length; next += STRIDE) {
        UNROLLED
        for (size_t line = 0; line < STRIDE; line += CACHE_LINE)
            __builtin_prefetch(next + ahead + line, 0, INTO_LEVEL_TWO);
        UNROLLED
        for (size_t i = 0; i < SUMS; i++)
            sums[i] = wide_fold(sums[i], factors) ^ load(next + i * WIDTH);
    }
    wide total = sums[SUMS - 1];
    UNROLLED
    for (size_t i = 0; i < SUMS - 1; i++)
        total ^= wide_fold(sums[i], fold_by(constants, (SUMS - 1 - i) * WIDTH));
    return total;
}

FOLD_STEP uint64_t remainder_of(const struct crc_constants *constants, wide sum)
{
    crc_lane last = {sum[2 * LANES - 2], sum[2 * LANES - 1]};
    UNROLLED
    for (size_t lane = 0; lane + 1 < LANES; lane++)
        last ^= lane_fold(sum[2 * lane], sum[2 * lane + 1], constants->folds[LANES - 1 - lane]);
    crc_lane shifted = multiply(last[0], constants->folds[1][1]);
    return reduce(constants, shifted[0] ^ last[1], shifted[1]);
}

FOLD_TARGET uint64_t FOLD_FUNCTION(const struct crc_constants *constants, uint64_t state, const uint8_t *bytes,
                                   size_t length, size_t ahead)
{
    if (length < WIDTH)
        return update_by_words(constants, state, bytes, length);
    if (length >= WORTH_ALIGNING) {
        size_t head = -(uintptr_t)bytes % WIDTH;
        state = update_by_words(constants, state, bytes, head);
        bytes += head;
        length -= head;
    }
    wide sum = load(bytes) ^ (wide) { state };
    size_t done = WIDTH;
    if (length >= STRIDE) {
        done = length - length % STRIDE;
        sum = fold_strides(constants, sum, bytes, done, ahead);
    }
    for (; length - done >= WIDTH; done += WIDTH)
        sum = wide_fold(sum, fold_by(constants, WIDTH)) ^ load(bytes + done);
    return update_by_words(constants, remainder_of(constants, sum), bytes + done, length - done);
}
