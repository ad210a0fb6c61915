// Checksums as S3's headers spell them.
#pragma once

#include "core/checksum/crc.h"

#include <stdbool.h>

enum { CHECKSUM_TEXT_SIZE = 48 };

struct crc_names {
    const char *algorithm; // "CRC64NVME"
    const char *header;    // "x-amz-checksum-crc64nvme"
    const char *element;   // "ChecksumCRC64NVME"
};
const struct crc_names *crc_names(enum crc_kind kind);

void checksum_from_crc(enum crc_kind kind, uint64_t crc, char base64[CHECKSUM_TEXT_SIZE]);
// Respells a digest of `digest_size` bytes, at most 32. False unless `hex` starts with that many pairs of digits.
bool checksum_from_hex(const char *hex, size_t digest_size, char base64[CHECKSUM_TEXT_SIZE]);
