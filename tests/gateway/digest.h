// The checksums and hashes of S3, behind one face.
#pragma once

#include <openssl/evp.h>

#include "core/checksum/crc.h"
#include "tests/gateway/util.h"

struct algorithm {
    const char *name, *header, *element;
    size_t size;
    const EVP_MD *(*hash)(void); // NULL for a CRC
    enum crc_kind crc;
};

extern const struct algorithm *const md5, *const sha256, *const crc64nvme;
const struct algorithm *algorithm_called(const char *text); // by the name or header of a checksum; else NULL

struct sum {
    const struct algorithm *algorithm; // NULL for none
    uint8_t bytes[32];
};
const char *sum_base64(struct pool *pool, const struct sum *sum);
const char *sum_hex(struct pool *pool, const struct sum *sum);
void sum_append_crc(struct sum *whole, const struct sum *part, uint64_t part_length);

// A zeroed digest takes any bytes and gives no sum.
struct digest {
    const struct algorithm *algorithm;
    EVP_MD_CTX *context;
    uint64_t crc;
};
void digest_start(struct digest *digest, const struct algorithm *algorithm);
void digest_add(struct digest *digest, const void *bytes, size_t length);
struct sum digest_end(struct digest *digest); // leaves it zeroed
