#include "tests/gateway/digest.h"

#include <endian.h>
#include <string.h>

static const struct algorithm algorithms[] = {
    {"MD5", "content-md5", "", 16, .hash = EVP_md5},
    {"SHA256", "x-amz-checksum-sha256", "ChecksumSHA256", 32, .hash = EVP_sha256},
    {"CRC64NVME", "x-amz-checksum-crc64nvme", "ChecksumCRC64NVME", 8, .crc = CRC_64NVME},
    {"SHA1", "x-amz-checksum-sha1", "ChecksumSHA1", 20, .hash = EVP_sha1},
    {"CRC32", "x-amz-checksum-crc32", "ChecksumCRC32", 4, .crc = CRC_32},
    {"CRC32C", "x-amz-checksum-crc32c", "ChecksumCRC32C", 4, .crc = CRC_32C},
};
const struct algorithm *const md5 = &algorithms[0], *const sha256 = &algorithms[1], *const crc64nvme = &algorithms[2];

const struct algorithm *algorithm_called(const char *text)
{
    for (const struct algorithm *each = md5 + 1; text && each < algorithms + COUNT(algorithms); each++)
        if (strcasecmp(text, each->name) == 0 || strcasecmp(text, each->header) == 0)
            return each;
    return NULL;
}

const char *sum_base64(struct pool *pool, const struct sum *sum)
{
    return sum->algorithm ? to_base64(pool, sum->bytes, sum->algorithm->size) : NULL;
}

const char *sum_hex(struct pool *pool, const struct sum *sum)
{
    return sum->algorithm ? to_hex(pool, sum->bytes, sum->algorithm->size) : NULL;
}

static uint64_t load_crc(const struct sum *sum)
{
    uint64_t big = 0;
    memcpy((char *)(&big + 1) - sum->algorithm->size, sum->bytes, sum->algorithm->size);
    return be64toh(big);
}

static void store_crc(struct sum *sum, uint64_t crc)
{
    uint64_t big = htobe64(crc);
    memcpy(sum->bytes, (char *)(&big + 1) - sum->algorithm->size, sum->algorithm->size);
}

void sum_append_crc(struct sum *whole, const struct sum *part, uint64_t part_length)
{
    store_crc(whole, crc_combine(whole->algorithm->crc, load_crc(whole), load_crc(part), part_length));
}

void digest_start(struct digest *digest, const struct algorithm *algorithm)
{
    *digest = (struct digest){.algorithm = algorithm};
    if (algorithm && algorithm->hash) {
        digest->context = must(EVP_MD_CTX_new());
        EVP_DigestInit_ex(digest->context, algorithm->hash(), NULL);
    }
}

void digest_add(struct digest *digest, const void *bytes, size_t length)
{
    if (digest->context)
        EVP_DigestUpdate(digest->context, bytes, length);
    else if (digest->algorithm)
        digest->crc = crc_update(digest->algorithm->crc, digest->crc, bytes, length);
}

struct sum digest_end(struct digest *digest)
{
    struct sum sum = {.algorithm = digest->algorithm};
    if (digest->context)
        EVP_DigestFinal_ex(digest->context, sum.bytes, NULL);
    else if (digest->algorithm)
        store_crc(&sum, digest->crc);
    EVP_MD_CTX_free(digest->context);
    *digest = (struct digest){0};
    return sum;
}
