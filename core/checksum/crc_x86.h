// What the x86 vector paths share.
#pragma once

#include "core/checksum/crc_path.h"

#include <immintrin.h>

enum { LOW_HALVES = 0x00, HIGH_HALVES = 0x11 };

static inline __attribute__((target("pclmul"))) crc_lane multiply(uint64_t a, uint64_t b)
{
    return (crc_lane)_mm_clmulepi64_si128((__m128i)(crc_lane){a}, (__m128i)(crc_lane){b}, LOW_HALVES);
}
