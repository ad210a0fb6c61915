#include "core/transfer/body.h"

#include "core/base/text.h"

#include <string.h>

enum { SHA256_SIZE = 32 };

static const char *const no_checksum[] = {"x-amz-checksum-type", "x-amz-checksum-algorithm", "x-amz-checksum-mode",
                                          NULL};
// A copy has no payload, and an append cannot be replayed.
static const char *const not_a_plain_write[] = {"x-amz-copy-source", "x-amz-write-offset-bytes", "range",
                                                "content-range", NULL};

static bool copy_value(char *into, size_t room, const char *value)
{
    return *value && memccpy(into, value, '\0', room);
}

static const char *find_checksum(const struct headers *headers, struct body *body)
{
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->items[i];
        if (!header->value)
            continue;
        if (header_matches(header->name, not_a_plain_write))
            return "copy or append";
        bool trails = strcasecmp(header->name, "x-amz-trailer") == 0;
        const char *name = trails ? header->value : header->name;
        bool is_checksum = strncasecmp(name, "x-amz-checksum-", 15) == 0 && !header_matches(name, no_checksum);
        if (!is_checksum && !trails)
            continue;
        if (!is_checksum || *body->checksum || strchr(name, ',') || trails != body->framed ||
            !copy_value(body->checksum, sizeof body->checksum, name))
            return "checksum headers";
        body->checksum_trails = trails;
    }
    for (enum crc_kind kind = 0; kind < CRC_KIND_COUNT; kind++) {
        if (strcasecmp(body->checksum, crc_names(kind)->header) == 0) {
            body->crc = kind;
            body->checksum_is_crc = true;
        }
    }
    return !*body->checksum && headers_get(headers, "x-amz-sdk-checksum-algorithm") ? "checksum headers" : NULL;
}

static void drop_chunked_coding(struct headers *headers)
{
    struct text kept = {0};
    for (const char *coding = headers_get(headers, "content-encoding"); coding && *coding;) {
        size_t length = strcspn(coding, ","), blanks = strspn(coding, " \t");
        if (strncasecmp(coding + blanks, "aws-chunked", 11) != 0)
            text_format(&kept, "%s%.*s", kept.length ? "," : "", (int)length, coding);
        coding += length + (coding[length] == ',');
    }
    if (kept.length > 0)
        headers_set(headers, "content-encoding", kept.data + strspn(kept.data, " \t"));
    else
        headers_remove(headers, "content-encoding");
    headers->failed |= kept.failed;
    text_free(&kept);
}

enum reason body_describe(struct headers *headers, struct body *body, const char **detail)
{
    *body = (struct body){.crc = CRC_64NVME};
    const char *hash = headers_get(headers, "x-amz-content-sha256"), *md5 = headers_get(headers, "content-md5");
    body->framed = hash && strcmp(hash, "STREAMING-UNSIGNED-PAYLOAD-TRAILER") == 0;
    body->conditional = headers_get(headers, "if-*");
    if (hash && !body->framed && strcmp(hash, "UNSIGNED-PAYLOAD") != 0 &&
        (strlen(hash) != (size_t)2 * SHA256_SIZE || !checksum_from_hex(hash, SHA256_SIZE, body->hash)))
        *detail = "x-amz-content-sha256";
    else if (md5 && !copy_value(body->md5, sizeof body->md5, md5))
        *detail = "content-md5";
    else if (body->framed != (headers_get(headers, "x-amz-decoded-content-length") != NULL))
        *detail = "x-amz-decoded-content-length";
    else
        *detail = find_checksum(headers, body);
    if (*detail)
        return REASON_REQUEST;
    // A request holds one checksum, so the hash can move only where the place is free or says the same.
    const char *sha256 = headers_get(headers, "x-amz-checksum-sha256");
    if (*body->hash && *body->checksum && !(sha256 && strcmp(sha256, body->hash) == 0))
        return REASON_PAYLOAD_HASH;
    if (body->framed)
        drop_chunked_coding(headers);
    return headers->failed ? REASON_MEMORY : REASON_NONE;
}

bool body_can_be_split(const struct body *body)
{
    return !*body->hash && !*body->md5 && (!*body->checksum || body->checksum_is_crc);
}

bool body_is_unchecked(const struct body *body)
{
    return !*body->hash && !*body->md5 && !*body->checksum;
}
