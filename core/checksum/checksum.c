#include "core/checksum/checksum.h"

#include "core/base/hex.h"

#include <endian.h>

enum { LONGEST_DIGEST = 32 };

const struct crc_names *crc_names(enum crc_kind kind)
{
    static const struct crc_names names[CRC_KIND_COUNT] = {
        [CRC_64NVME] = {"CRC64NVME", "x-amz-checksum-crc64nvme", "ChecksumCRC64NVME"},
        [CRC_32] = {"CRC32", "x-amz-checksum-crc32", "ChecksumCRC32"},
        [CRC_32C] = {"CRC32C", "x-amz-checksum-crc32c", "ChecksumCRC32C"},
    };
    return &names[kind];
}

// libc has no base64, and a request that libcurl signs should not have to load libcrypto for twelve characters.
static void to_base64(const uint8_t *bytes, size_t length, char *out)
{
    static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";
    for (size_t at = 0; at < length; at += 3) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 3; i++)
            group = group << 8 | (i < length ? bytes[i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *out++ = alphabet[at + i <= length ? group >> (18 - 6 * i) & 63 : 64];
    }
    *out = '\0';
}

void checksum_from_crc(enum crc_kind kind, uint64_t crc, char base64[CHECKSUM_TEXT_SIZE])
{
    size_t size = kind == CRC_64NVME ? sizeof(uint64_t) : sizeof(uint32_t);
    uint64_t big_endian = htobe64(crc);
    to_base64((const uint8_t *)&big_endian + sizeof big_endian - size, size, base64);
}

bool checksum_from_hex(const char *hex, size_t digest_size, char base64[CHECKSUM_TEXT_SIZE])
{
    uint8_t digest[LONGEST_DIGEST];
    if (digest_size > sizeof digest)
        return false;
    for (size_t i = 0; i < digest_size; i++, hex += 2) {
        int byte = hex_byte(hex);
        if (byte < 0)
            return false;
        digest[i] = (uint8_t)byte;
    }
    to_base64(digest, digest_size, base64);
    return true;
}
