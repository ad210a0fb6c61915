// The one version of an object that all the requests of a download must come from.
#pragma once

#include "core/transfer/machine.h"

struct version {
    bool known;
    uint64_t size;
    struct text etag;  // empty unless it is strong
    struct text id;    // as the server spelt it; empty if the bucket keeps no versions
    struct text query; // versionId=..., if requests name the version
};

// Starts from the version that the program's URL names, if any.
void version_init(struct version *version, const struct target *target);
bool version_learn(struct version *version, const struct response *response, uint64_t size);
// Whether two requests can be held to it.
bool version_binds(const struct version *version);
// Prepares a GET of these bytes: bound to the version once it is known, and under the program's conditions before.
void version_prepare_leg(const struct version *version, struct transfer *transfer, struct leg *leg, uint64_t first,
                         uint64_t end);
// Whether the response holds exactly these bytes of this version.
bool version_matches(const struct version *version, const struct response *response, uint64_t first, uint64_t end);
// Names the version in requests from now on, which takes a permission of its own. False if that changes nothing.
bool version_pin(struct version *version);
// Whether the response to a bound request says that the object has been replaced or removed.
bool version_is_gone(const struct response *response);
void version_free(struct version *version);
