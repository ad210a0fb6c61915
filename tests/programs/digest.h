// Hashes and checksums as S3 spells them, on OpenSSL and sharing nothing with the product.
#pragma once

#include <stddef.h>

struct digest {
    unsigned char bytes[32];
    unsigned length;
};

struct digest_text {
    char text[65];
};

// The algorithm is md5, sha256, crc32, crc32c or crc64nvme.
struct digest digest_of(const char *algorithm, const void *data, size_t length);
struct digest digest_hmac(const char *algorithm, const void *key, size_t key_length, const char *message);
struct digest_text digest_hex(struct digest digest);
struct digest_text digest_base64(struct digest digest);
