// The ways of computing a CRC, one for each kind of processor.
//
// All three CRCs share one 64-bit implementation: a 32-bit polynomial times x^32 has the same remainders, shifted.
// Polynomials are reflected throughout, so the top bit of a word is x^0.
#pragma once

#include "core/checksum/crc.h"

#include <stdbool.h>

enum { CRC_LANE = 16, CRC_FARTHEST_FOLD = 512 }; // bytes

typedef uint64_t crc_lane __attribute__((vector_size(CRC_LANE)));

struct crc_constants {
    enum crc_kind kind;
    uint64_t polynomial; // without its x^64 term
    uint64_t quotient;   // x^127 divided by the polynomial
    // folds[n] multiplies the two halves of a lane so that it counts as lying n lanes further on.
    crc_lane folds[CRC_FARTHEST_FOLD / CRC_LANE + 1];
};

// `state` is the bare remainder, neither inverted on the way in nor on the way out. Memory is prefetched `ahead` bytes
// further on.
typedef uint64_t crc_function(const struct crc_constants *constants, uint64_t state, const uint8_t *bytes,
                              size_t length, size_t ahead);
crc_function crc_by_vpclmul512, crc_by_vpclmul256, crc_by_pclmul, crc_by_pmull;

struct crc_path {
    const char *name;
    crc_function *update;
};
enum { CRC_MOST_PATHS = 4 };

// Lists the paths that this processor can run, fastest first, and returns their count.
size_t crc_paths(struct crc_path paths[CRC_MOST_PATHS]);
// crc_update on a given path, or on the fastest for NULL.
uint64_t crc_update_by(crc_function *update, enum crc_kind kind, uint64_t crc, const void *bytes, size_t length);
