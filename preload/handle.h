// Our state for one of the program's easy handles.
#pragma once

#include "preload/options.h"
#include "preload/registry.h"

#define HOOK __attribute__((visibility("default")))
// Only a hook itself can say who called it.
#define CALLERS_LIBCURL (libcurl_for(__builtin_return_address(0)).curl)

struct handle {
    struct registration registration;
    const struct libcurl *curl;
    struct job *job; // the transfer under way or the last one, unless it was none of our business
    enum { GLANCE_OFF, GLANCE_WAITING, GLANCE_TAKEN } glance;
    bool glance_guards_head;
    bool marked;

    struct multi *multi; // the one that it has been added to
    bool pending;        // added, and not yet looked at
    bool aside;          // in it as far as the program knows, but not in libcurl's
    bool awaits_scout;
    struct handle *prev, *next;

    struct options options; // last, since it clears itself
};

static inline CURL *handle_easy(const struct handle *handle)
{
    return handle->registration.key;
}

static inline struct handle *handle_find(const CURL *easy)
{
    return registry_find(REGISTRY_EASY, easy);
}

#define HANDLE_SET(handle, option, value) (handle)->curl->easy_setopt(handle_easy(handle), CURLOPT_##option, value)
#define HANDLE_GET(handle, info, value) (handle)->curl->easy_getinfo(handle_easy(handle), CURLINFO_##info, value)

// The length that the response on libcurl's handle states, or -1.
static inline curl_off_t handle_stated_length(const struct handle *handle)
{
    curl_off_t stated = -1;
    HANDLE_GET(handle, CONTENT_LENGTH_DOWNLOAD_T, &stated);
    return stated;
}

// NULL without memory; the handle then simply passes through.
struct handle *handle_new(CURL *easy, const struct libcurl *curl);
// Whether libcurl's handle is still the one that we saw made. Code that bypasses the hooks may have replaced it.
bool handle_is_genuine(const struct handle *handle);
// Ends its transfer and takes it out of its multi handle. libcurl's handle is left as the program set it.
void handle_detach(struct handle *handle);
void handle_free(struct handle *handle);

// Marks libcurl's handle by an option that it keeps and never acts on.
enum { HANDLE_MARK = 0x53335348 };
void handle_mark(struct handle *handle);
