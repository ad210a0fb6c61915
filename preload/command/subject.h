// The bucket or object that doctor was pointed at.
#pragma once

#include "core/base/settings.h"

struct subject {
    struct endpoint_setting endpoint; // the one that lists it
    char *url;                        // http(s), with no query; a bucket's or a prefix's ends with a slash
    bool is_object;
};

// Takes s3://BUCKET[/KEY] or an http(s) URL. False, after a finding, if no token may be sent there.
bool subject_find(const char *url, struct subject *subject);
// As S3SHUNT_ENDPOINTS would have it, in a new string.
char *endpoint_text(const struct endpoint_setting *endpoint);
