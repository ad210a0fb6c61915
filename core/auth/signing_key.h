// SigV4's derived key, and the few that were recently proved.
#pragma once

#include "core/auth/authorization.h"
#include "core/base/text.h"
#include "shims/libcrypto.h"

// An HMAC key, as the two hash states that have taken it in.
struct hmac_key {
    SHA256_CTX inner, outer;
};

// Holds a secret: wipe it with explicit_bzero.
struct signing_key {
    const struct libcrypto *crypto;
    struct scope scope;
    char secret[LONGEST_SECRET + 1];
    struct hmac_key derived;
};

// Works out `derived` from the other members.
void signing_key_derive(struct signing_key *key);
void signing_key_sign(const struct signing_key *key, const char *timestamp, const struct text *canonical,
                      char signature[HEX_DIGEST_LENGTH + 1]);

// Keeps a copy for later transfers, and wipes the one that was used longest ago.
void signing_key_remember(const struct signing_key *key);
// The kept key with that scope's access key id, derived for the scope.
bool signing_key_recall(const struct scope *scope, struct signing_key *key);
