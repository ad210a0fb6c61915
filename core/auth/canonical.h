// SigV4's canonical request, in the spellings that clients use.
#pragma once

#include "core/auth/signer.h"
#include "core/base/text.h"

enum { MOST_SIGNED_HEADERS = 256, MOST_QUERY_PARAMETERS = 64 };

// Many clients sign the URL as they send it. That works wherever it is canonical already, and on lenient servers.
struct canonical_form {
    bool path_as_sent, query_as_sent;
};

// Whether a header's name, in any letter case, is in a list such as "a;b;c".
bool canonical_names_include(const char *names, const char *name);

// Appends the canonical request, which covers the headers that `covers` picks, and appends their list to `names`.
// False without memory, past the limits above, or for a name that the list could not tell from two.
bool canonical_request(const struct signed_request *request, struct canonical_form form,
                       bool (*covers)(const char *name, const char *program_names), const char *program_names,
                       struct text *canonical, struct text *names);
