#if defined(__AARCH64EL__)
#include "core/checksum/crc_path.h"

#include <arm_neon.h>

#define FOLD_FUNCTION crc_by_pmull
#define FOLD_TARGET __attribute__((target("+crypto")))

typedef crc_lane wide;

static inline FOLD_TARGET crc_lane multiply(uint64_t a, uint64_t b)
{
    return (crc_lane)vreinterpretq_u64_p128(vmull_p64(a, b));
}

static inline FOLD_TARGET wide wide_fold(wide sum, wide factors)
{
    return multiply(sum[0], factors[0]) ^
           (wide)vreinterpretq_u64_p128(vmull_high_p64((poly64x2_t)sum, (poly64x2_t)factors));
}

#include "core/checksum/crc_fold.h"
#endif
