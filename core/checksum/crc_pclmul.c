#if defined(__x86_64__)
#include "core/checksum/crc_x86.h"

#define FOLD_FUNCTION crc_by_pclmul
#define FOLD_TARGET __attribute__((target("pclmul")))

typedef uint64_t wide __attribute__((vector_size(16)));

static inline FOLD_TARGET wide wide_fold(wide sum, wide factors)
{
    return (wide)_mm_clmulepi64_si128((__m128i)sum, (__m128i)factors, LOW_HALVES) ^
           (wide)_mm_clmulepi64_si128((__m128i)sum, (__m128i)factors, HIGH_HALVES);
}

#include "core/checksum/crc_fold.h"
#endif
