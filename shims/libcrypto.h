// SHA-256 from OpenSSL's libcrypto, loaded on first use.
//
// These are the low-level calls, deprecated in favour of EVP, and chosen because they touch no state of OpenSSL's:
// they need no initialisation, allocate nothing, leave the error queue alone and still work after its exit handler.
#pragma once

#define OPENSSL_SUPPRESS_DEPRECATED
#include "shims/library.h"

#include <openssl/sha.h>

#define LIBCRYPTO_FUNCTIONS(X) X(SHA256_Init) X(SHA256_Update) X(SHA256_Final)

struct libcrypto {
    LIBCRYPTO_FUNCTIONS(LIBRARY_MEMBER)
};

// NULL if there is none. It may call dlopen, so hold no lock that a library's constructor could need.
const struct libcrypto *libcrypto_load(void);
