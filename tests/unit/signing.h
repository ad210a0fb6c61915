// For tests of the signer: a clock that they set, and the program's side of a signature, made with OpenSSL's own HMAC.
#pragma once

#include "core/auth/signer.h"
#include "core/base/text.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <string.h>
#include <time.h>

#define EXAMPLE_TIMESTAMP "20150830T123600Z"
#define EXAMPLE_SECONDS 1440938160

static time_t test_clock = EXAMPLE_SECONDS;

// Replaces libc's for the whole test program.
time_t time(time_t *out) // NOLINT(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
{
    if (out)
        *out = test_clock;
    return test_clock;
}

static inline void add_hex(struct text *out, const unsigned char digest[32])
{
    for (int i = 0; i < 32; i++)
        text_format(out, "%02x", digest[i]);
}

// The Authorization value for a canonical request that the test has spelt out. Valid until the next call.
static inline const char *authorize(const char *key_id, const char *secret, const char *timestamp,
                                    const char *canonical)
{
    static struct text header;
    struct text seed = {0}, day = {0}, to_sign = {0};
    unsigned char key[32], digest[32];
    text_format(&seed, "AWS4%s", secret);
    text_format(&day, "%.8s", timestamp);
    text_format(&to_sign, "AWS4-HMAC-SHA256\n%s\n%s/us-east-1/s3/aws4_request\n", timestamp, day.data);
    EVP_Digest(canonical, strlen(canonical), digest, NULL, EVP_sha256(), NULL);
    add_hex(&to_sign, digest);

    const char *steps[] = {day.data, "us-east-1", "s3", "aws4_request", to_sign.data};
    for (size_t i = 0; i < COUNT(steps); i++) {
        HMAC(EVP_sha256(), i ? (void *)key : seed.data, i ? 32 : (int)seed.length, (const unsigned char *)steps[i],
             strlen(steps[i]), digest, NULL);
        memcpy(key, digest, sizeof key);
    }
    const char *names = strstr(strstr(canonical, "host:"), "\n\n") + 2;
    text_clear(&header);
    text_format(&header,
                "AWS4-HMAC-SHA256 Credential=%s/%s/us-east-1/s3/aws4_request, SignedHeaders=%.*s, Signature=", key_id,
                day.data, (int)strcspn(names, "\n"), names);
    add_hex(&header, key);
    text_free(&seed);
    text_free(&day);
    text_free(&to_sign);
    return header.data;
}
