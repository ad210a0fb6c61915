// The CRCs that S3 can hold for a whole multipart object.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum crc_kind { CRC_64NVME, CRC_32, CRC_32C, CRC_KIND_COUNT };

// `crc` is the finished value of the bytes so far, 0 for none, and so is the result.
uint64_t crc_update(enum crc_kind kind, uint64_t crc, const void *bytes, size_t length);
// The same for bytes that have just been written, and so are in cache. Memory is idle meanwhile, so as many bytes again
// are fetched from beyond them: the next copy then finds its destination in cache, which pays for the CRC.
uint64_t crc_update_while_filling(enum crc_kind kind, uint64_t crc, const void *bytes, size_t length);
// The CRC of two runs of bytes, one after the other.
uint64_t crc_combine(enum crc_kind kind, uint64_t first, uint64_t second, uint64_t second_length);
