#include "core/checksum/crc_path.h"

#include <endian.h>
#include <pthread.h>
#include <string.h>

#if defined(__x86_64__)
#include <sys/platform/x86.h>
#elif defined(__AARCH64EL__)
#include <sys/auxv.h>
#endif

enum { USUAL_PREFETCH = 2048 };

#define X_TO_THE(power) ((uint64_t)1 << (63 - (power)))

static const struct {
    uint64_t polynomial, all_ones;
} kinds[CRC_KIND_COUNT] = {
    [CRC_64NVME] = {0x9a6c9329ac4bc9b5, UINT64_MAX},
    [CRC_32] = {0xedb88320, UINT32_MAX},
    [CRC_32C] = {0x82f63b78, UINT32_MAX},
};

static pthread_once_t prepared = PTHREAD_ONCE_INIT, tables_filled = PTHREAD_ONCE_INIT;
static struct crc_constants all_constants[CRC_KIND_COUNT];
static crc_function *fastest;
// tables[kind][n][byte] is the remainder of that byte followed by n zeros.
static uint64_t tables[CRC_KIND_COUNT][8][256];

static uint64_t times_x(uint64_t value, unsigned times, uint64_t polynomial)
{
    while (times--)
        value = value >> 1 ^ (-(value & 1) & polynomial);
    return value;
}

static uint64_t product(uint64_t a, uint64_t b, uint64_t polynomial)
{
    uint64_t sum = 0;
    for (; a; a <<= 1, b = times_x(b, 1, polynomial))
        sum ^= -(a >> 63) & b;
    return sum;
}

static void fill_tables(void)
{
    for (int kind = 0; kind < CRC_KIND_COUNT; kind++) {
        uint64_t(*table)[256] = tables[kind];
        for (unsigned byte = 0; byte < 256; byte++)
            table[0][byte] = times_x(byte, 8, kinds[kind].polynomial);
        for (int zeros = 1; zeros < 8; zeros++)
            for (unsigned byte = 0; byte < 256; byte++)
                table[zeros][byte] = table[zeros - 1][byte] >> 8 ^ table[0][table[zeros - 1][byte] & 0xff];
    }
}

static uint64_t crc_by_table(const struct crc_constants *constants, uint64_t state, const uint8_t *bytes, size_t length,
                             size_t ahead)
{
    (void)ahead;
    pthread_once(&tables_filled, fill_tables);
    uint64_t(*table)[256] = tables[constants->kind];
    for (uint64_t word; length >= sizeof word; bytes += sizeof word, length -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        word = le64toh(word) ^ state;
        state = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            state ^= table[7 - i][word >> 8 * i & 0xff];
    }
    for (size_t i = 0; i < length; i++)
        state = state >> 8 ^ table[0][(state ^ bytes[i]) & 0xff];
    return state;
}

// Asks libc, which has the answers already: each CPUID instruction costs a virtual machine many microseconds.
size_t crc_paths(struct crc_path paths[CRC_MOST_PATHS])
{
    size_t count = 0;
#if defined(__x86_64__)
    if (CPU_FEATURE_ACTIVE(PCLMULQDQ)) {
        if (CPU_FEATURE_ACTIVE(VPCLMULQDQ) && CPU_FEATURE_ACTIVE(AVX512F))
            paths[count++] = (struct crc_path){"vpclmul512", crc_by_vpclmul512};
        if (CPU_FEATURE_ACTIVE(VPCLMULQDQ) && CPU_FEATURE_ACTIVE(AVX2))
            paths[count++] = (struct crc_path){"vpclmul256", crc_by_vpclmul256};
        paths[count++] = (struct crc_path){"pclmul", crc_by_pclmul};
    }
#elif defined(__AARCH64EL__)
    if (getauxval(AT_HWCAP) & HWCAP_PMULL)
        paths[count++] = (struct crc_path){"pmull", crc_by_pmull};
#endif
    paths[count++] = (struct crc_path){"table", crc_by_table};
    return count;
}

static void derive_constants(struct crc_constants *constants, enum crc_kind kind)
{
    uint64_t polynomial = kinds[kind].polynomial;
    *constants = (struct crc_constants){.kind = kind, .polynomial = polynomial};
    uint64_t power = X_TO_THE(63);
    for (int bit = 0; bit < 64; bit++, power = times_x(power, 1, polynomial))
        constants->quotient |= (power & 1) << bit;
    // A product of reflected words comes out multiplied by x, so each power is one short: x^127, x^191 and so on.
    for (size_t lanes = 1; lanes <= CRC_FARTHEST_FOLD / CRC_LANE; lanes++) {
        uint64_t next = times_x(power, 64, polynomial);
        constants->folds[lanes] = (crc_lane){next, power};
        power = times_x(next, 64, polynomial);
    }
}

static void prepare(void)
{
    for (enum crc_kind kind = 0; kind < CRC_KIND_COUNT; kind++)
        derive_constants(&all_constants[kind], kind);
    struct crc_path paths[CRC_MOST_PATHS];
    crc_paths(paths);
    fastest = paths[0].update;
}

static uint64_t run(crc_function *update, enum crc_kind kind, uint64_t crc, const void *bytes, size_t length,
                    size_t ahead)
{
    pthread_once(&prepared, prepare);
    uint64_t all_ones = kinds[kind].all_ones;
    return (update ? update : fastest)(&all_constants[kind], crc ^ all_ones, bytes, length, ahead) ^ all_ones;
}

uint64_t crc_update_by(crc_function *update, enum crc_kind kind, uint64_t crc, const void *bytes, size_t length)
{
    return run(update, kind, crc, bytes, length, USUAL_PREFETCH);
}

uint64_t crc_update(enum crc_kind kind, uint64_t crc, const void *bytes, size_t length)
{
    return crc_update_by(NULL, kind, crc, bytes, length);
}

uint64_t crc_update_while_filling(enum crc_kind kind, uint64_t crc, const void *bytes, size_t length)
{
    return run(NULL, kind, crc, bytes, length, length);
}

uint64_t crc_combine(enum crc_kind kind, uint64_t first, uint64_t second, uint64_t second_length)
{
    uint64_t polynomial = kinds[kind].polynomial;
    for (uint64_t shift = X_TO_THE(8); second_length; second_length >>= 1, shift = product(shift, shift, polynomial))
        if (second_length & 1)
            first = product(first, shift, polynomial);
    return first ^ second;
}
