// Checks every CRC path that this processor can run against the bit-by-bit definition, and prints their names.
// It needs only libc, so that it can be cross-compiled and run under an emulator.
#include "core/checksum/crc_path.h"

#include <stdio.h>
#include <stdlib.h>

// Few processors and no emulator run 512-bit multiplications, so the folding is also built at that width in plain C.
#define FOLD_FUNCTION crc_by_model512
#define FOLD_TARGET
typedef uint64_t wide __attribute__((vector_size(64)));

static crc_lane multiply(uint64_t a, uint64_t b)
{
    unsigned __int128 sum = 0;
    for (; b; b &= b - 1)
        sum ^= (unsigned __int128)a << __builtin_ctzll(b);
    return (crc_lane){(uint64_t)sum, (uint64_t)(sum >> 64)};
}

static wide wide_fold(wide sum, wide factors)
{
    for (int i = 0; i < 8; i += 2) {
        crc_lane lane = multiply(sum[i], factors[i]) ^ multiply(sum[i + 1], factors[i + 1]);
        sum[i] = lane[0];
        sum[i + 1] = lane[1];
    }
    return sum;
}

#include "core/checksum/crc_fold.h"

enum { LONGEST = 40000, EVERY_LENGTH_UP_TO = 1100, ALIGNMENTS = 64 };

static const struct {
    uint64_t polynomial, all_ones, of_digits;
} catalogue[CRC_KIND_COUNT] = {
    [CRC_64NVME] = {0x9a6c9329ac4bc9b5, UINT64_MAX, 0xae8b14860a799888},
    [CRC_32] = {0xedb88320, UINT32_MAX, 0xcbf43926},
    [CRC_32C] = {0x82f63b78, UINT32_MAX, 0xe3069283},
};

static uint8_t data[LONGEST];
static uint64_t of_first[LONGEST + 1]; // the CRC of the first n bytes

static void define_prefixes(enum crc_kind kind)
{
    uint64_t state = catalogue[kind].all_ones;
    for (size_t i = 0; i < LONGEST; i++) {
        state ^= data[i];
        for (int bit = 0; bit < 8; bit++)
            state = state & 1 ? state >> 1 ^ catalogue[kind].polynomial : state >> 1;
        of_first[i + 1] = state ^ catalogue[kind].all_ones;
    }
}

static bool path_agrees(const struct crc_path *path, enum crc_kind kind)
{
    for (size_t length = 0; length <= LONGEST - ALIGNMENTS; length += length < EVERY_LENGTH_UP_TO ? 1 : 397) {
        size_t start = (size_t)random() % ALIGNMENTS;
        if (crc_update_by(path->update, kind, of_first[start], data + start, length) != of_first[start + length]) {
            fprintf(stderr, "%s is wrong for kind %d, %zu bytes from %zu\n", path->name, kind, length, start);
            return false;
        }
    }
    return crc_update_by(path->update, kind, 0, "123456789", 9) == catalogue[kind].of_digits;
}

int main(void)
{
    struct crc_path paths[CRC_MOST_PATHS + 1];
    size_t count = crc_paths(paths);
    paths[count] = (struct crc_path){"model512", crc_by_model512};
    for (size_t i = 0; i < LONGEST; i++)
        data[i] = (uint8_t)random();
    for (enum crc_kind kind = 0; kind < CRC_KIND_COUNT; kind++) {
        define_prefixes(kind);
        for (size_t i = 0; i <= count; i++)
            if (!path_agrees(&paths[i], kind))
                return EXIT_FAILURE;
    }
    for (size_t i = 0; i < count; i++)
        printf("%s%c", paths[i].name, i + 1 < count ? ' ' : '\n');
    return EXIT_SUCCESS;
}
