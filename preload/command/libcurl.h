// libcurl as any program would call it, so through the hooks when this process is preloaded.
#pragma once

#include <curl/curl.h>

#include "shims/library.h"

#define DOCTOR_CURL_FUNCTIONS(X) \
    X(curl_easy_init)            \
    X(curl_easy_setopt)          \
    X(curl_easy_perform)         \
    X(curl_easy_getinfo)         \
    X(curl_easy_cleanup)         \
    X(curl_easy_strerror)        \
    X(curl_slist_append)         \
    X(curl_slist_free_all)

struct doctor_curl {
    DOCTOR_CURL_FUNCTIONS(LIBRARY_MEMBER)
};

// NULL if there is no libcurl. Loaded on demand, so that the other commands run in an image without one.
const struct doctor_curl *doctor_curl(void);
