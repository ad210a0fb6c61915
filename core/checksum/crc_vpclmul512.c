#if defined(__x86_64__)
#include "core/checksum/crc_x86.h"

#define FOLD_FUNCTION crc_by_vpclmul512
#define FOLD_TARGET __attribute__((target("pclmul,avx512f,vpclmulqdq")))

typedef uint64_t wide __attribute__((vector_size(64)));

static inline FOLD_TARGET wide wide_fold(wide sum, wide factors)
{
    return (wide)_mm512_clmulepi64_epi128((__m512i)sum, (__m512i)factors, LOW_HALVES) ^
           (wide)_mm512_clmulepi64_epi128((__m512i)sum, (__m512i)factors, HIGH_HALVES);
}

#include "core/checksum/crc_fold.h"
#endif
