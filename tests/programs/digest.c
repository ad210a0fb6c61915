#include "tests/programs/digest.h"

#include "tests/programs/must.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <stdint.h>
#include <string.h>

static struct digest reflected_crc(uint64_t polynomial, unsigned width, const unsigned char *data, size_t length)
{
    uint64_t table[256];
    for (unsigned byte = 0; byte < COUNT(table); byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = (table[byte] >> 1U) ^ (table[byte] & 1U ? polynomial : 0);
    }
    uint64_t ones = UINT64_MAX >> (64 - 8 * width);
    uint64_t crc = ones;
    for (size_t i = 0; i < length; i++)
        crc = table[(crc ^ data[i]) & 0xffU] ^ (crc >> 8U);
    struct digest digest = {.length = width};
    for (unsigned i = 0; i < width; i++)
        digest.bytes[i] = (unsigned char)(~crc >> (8 * (width - 1 - i)));
    return digest;
}

struct digest digest_of(const char *algorithm, const void *data, size_t length)
{
    if (strcmp(algorithm, "crc32") == 0)
        return reflected_crc(0xedb88320U, 4, data, length);
    if (strcmp(algorithm, "crc32c") == 0)
        return reflected_crc(0x82f63b78U, 4, data, length);
    if (strcmp(algorithm, "crc64nvme") == 0)
        return reflected_crc(0x9a6c9329ac4bc9b5U, 8, data, length);
    struct digest digest;
    MUST(EVP_Digest(data, length, digest.bytes, &digest.length, EVP_get_digestbyname(algorithm), NULL));
    return digest;
}

struct digest digest_hmac(const char *algorithm, const void *key, size_t key_length, const char *message)
{
    struct digest digest;
    MUST(HMAC(EVP_get_digestbyname(algorithm), key, (int)key_length, (const unsigned char *)message, strlen(message),
              digest.bytes, &digest.length));
    return digest;
}

struct digest_text digest_hex(struct digest digest)
{
    struct digest_text hex = {0};
    for (size_t i = 0; i < digest.length; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", digest.bytes[i]);
    return hex;
}

struct digest_text digest_base64(struct digest digest)
{
    struct digest_text base64;
    EVP_EncodeBlock((unsigned char *)base64.text, digest.bytes, (int)digest.length);
    return base64;
}
