#if defined(__x86_64__)
#include "core/checksum/crc_x86.h"

#define FOLD_FUNCTION crc_by_vpclmul256
#define FOLD_TARGET __attribute__((target("pclmul,avx2,vpclmulqdq")))

typedef uint64_t wide __attribute__((vector_size(32)));

static inline FOLD_TARGET wide wide_fold(wide sum, wide factors)
{
    return (wide)_mm256_clmulepi64_epi128((__m256i)sum, (__m256i)factors, LOW_HALVES) ^
           (wide)_mm256_clmulepi64_epi128((__m256i)sum, (__m256i)factors, HIGH_HALVES);
}

#include "core/checksum/crc_fold.h"
#endif
