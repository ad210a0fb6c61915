// Where a request goes and which S3 call it is. Allocates nothing, since every request comes through here.
#pragma once

#include "core/base/reason.h"
#include "core/base/settings.h"
#include "core/s3/url.h"

enum api { API_GET_OBJECT, API_PUT_OBJECT, API_UPLOAD_PART, API_COUNT };

struct target {
    struct url url;
    const struct endpoint_setting *endpoint; // NULL if the URL's host is not listed
    bool upload;

    // Set by target_classify.
    enum api api;
    struct span bucket;  // empty if the host names it
    struct span host;    // the Host header, or else the URL's host
    struct span version; // query values, as the URL spells them
    struct span upload_id;
    uint64_t part_number;
    bool query_shapes_head; // the query changes a GET's head or range, so only the program's own request can get it
    uint64_t route;         // tells apart the ways in which a program may reach one name; 0 is the ordinary way
};

const struct endpoint_setting *endpoint_find(const struct url *url);
// `host_header` may be NULL. False if the request is not about an object.
bool target_locate(struct target *target, const char *host_header);
// Reads the query, and refuses what can be refused without looking at the headers.
enum reason target_classify(struct target *target, const char **detail);
const char *api_name(enum api api);
