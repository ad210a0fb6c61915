#include "core/auth/signing_key.h"

#include "core/base/process.h"

#include <string.h>

enum { KEPT_KEYS = 16, INNER_PAD = 0x36, OUTER_PAD = 0x5c };

// Under LOCK_CREDENTIALS. Plain memory, so a forked child can go on using it.
static struct kept_key {
    struct signing_key key;
    uint64_t last_use;
} kept[KEPT_KEYS];
static uint64_t uses;

static void sha256(const struct libcrypto *crypto, const void *bytes, size_t length,
                   uint8_t digest[SHA256_DIGEST_LENGTH])
{
    SHA256_CTX state;
    crypto->SHA256_Init(&state);
    crypto->SHA256_Update(&state, bytes, length);
    crypto->SHA256_Final(digest, &state);
    explicit_bzero(&state, sizeof state);
}

static void absorb_key(const struct libcrypto *crypto, SHA256_CTX *state, const uint8_t *key, size_t length,
                       uint8_t pad)
{
    uint8_t block[SHA256_CBLOCK];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = i < length ? key[i] ^ pad : pad;
    crypto->SHA256_Init(state);
    crypto->SHA256_Update(state, block, sizeof block);
    explicit_bzero(block, sizeof block);
}

// RFC 2104 on the bare hash, since OpenSSL's own HMAC needs all the state that shims/libcrypto.h avoids.
static void hmac_prepare(const struct libcrypto *crypto, struct hmac_key *key, const void *bytes, size_t length)
{
    uint8_t shortened[SHA256_DIGEST_LENGTH];
    if (length > SHA256_CBLOCK) {
        sha256(crypto, bytes, length, shortened);
        bytes = shortened;
        length = sizeof shortened;
    }
    absorb_key(crypto, &key->inner, bytes, length, INNER_PAD);
    absorb_key(crypto, &key->outer, bytes, length, OUTER_PAD);
    explicit_bzero(shortened, sizeof shortened);
}

// `parts` ends with NULL.
static void hmac(const struct libcrypto *crypto, const struct hmac_key *key, const char *const *parts,
                 uint8_t digest[SHA256_DIGEST_LENGTH])
{
    struct hmac_key state = *key;
    for (; *parts; parts++)
        crypto->SHA256_Update(&state.inner, *parts, strlen(*parts));
    crypto->SHA256_Final(digest, &state.inner);
    crypto->SHA256_Update(&state.outer, digest, SHA256_DIGEST_LENGTH);
    crypto->SHA256_Final(digest, &state.outer);
    explicit_bzero(&state, sizeof state);
}

void signing_key_derive(struct signing_key *key)
{
    char seed[sizeof "AWS4" + LONGEST_SECRET];
    char *end = stpcpy(stpcpy(seed, "AWS4"), key->secret);
    hmac_prepare(key->crypto, &key->derived, seed, (size_t)(end - seed));
    const char *steps[] = {key->scope.day, key->scope.region, key->scope.service, SIGV4_TERMINATOR};
    uint8_t digest[SHA256_DIGEST_LENGTH];
    for (size_t i = 0; i < COUNT(steps); i++) {
        hmac(key->crypto, &key->derived, (const char *[]){steps[i], NULL}, digest);
        hmac_prepare(key->crypto, &key->derived, digest, sizeof digest);
    }
    explicit_bzero(seed, sizeof seed);
    explicit_bzero(digest, sizeof digest);
}

static void to_hex(const uint8_t digest[SHA256_DIGEST_LENGTH], char hex[HEX_DIGEST_LENGTH + 1])
{
    for (size_t i = 0; i < HEX_DIGEST_LENGTH; i++)
        hex[i] = "0123456789abcdef"[i % 2 ? digest[i / 2] & 15 : digest[i / 2] >> 4];
    hex[HEX_DIGEST_LENGTH] = '\0';
}

void signing_key_sign(const struct signing_key *key, const char *timestamp, const struct text *canonical,
                      char signature[HEX_DIGEST_LENGTH + 1])
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    char hash[HEX_DIGEST_LENGTH + 1];
    sha256(key->crypto, canonical->data, canonical->length, digest);
    to_hex(digest, hash);
    const struct scope *scope = &key->scope;
    const char *string_to_sign[] = {SIGV4_ALGORITHM, "\n", timestamp,        "\n", scope->day, "/", scope->region, "/",
                                    scope->service,  "/",  SIGV4_TERMINATOR, "\n", hash,       NULL};
    hmac(key->crypto, &key->derived, string_to_sign, digest);
    to_hex(digest, signature);
}

static struct kept_key *find_kept(const char *key_id)
{
    for (size_t i = 0; i < KEPT_KEYS; i++)
        if (kept[i].last_use && strcmp(kept[i].key.scope.key_id, key_id) == 0)
            return &kept[i];
    return NULL;
}

static struct kept_key *least_recently_used(void)
{
    struct kept_key *oldest = kept;
    for (size_t i = 1; i < KEPT_KEYS; i++)
        if (kept[i].last_use < oldest->last_use)
            oldest = &kept[i];
    return oldest;
}

void signing_key_remember(const struct signing_key *key)
{
    lock_take(LOCK_CREDENTIALS);
    struct kept_key *slot = find_kept(key->scope.key_id);
    *(slot ? slot : least_recently_used()) = (struct kept_key){*key, ++uses};
    lock_drop(LOCK_CREDENTIALS);
}

bool signing_key_recall(const struct scope *scope, struct signing_key *key)
{
    lock_take(LOCK_CREDENTIALS);
    struct kept_key *slot = find_kept(scope->key_id);
    if (slot) {
        if (memcmp(&slot->key.scope, scope, sizeof *scope) != 0) {
            slot->key.scope = *scope;
            signing_key_derive(&slot->key);
        }
        slot->last_use = ++uses;
        *key = slot->key;
    }
    lock_drop(LOCK_CREDENTIALS);
    return slot;
}
