// The real functions of each libcurl in the process. There may be several, under any name, loaded locally.
#pragma once

#define CURL_DISABLE_TYPECHECK
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>
#include <stdbool.h>

// The hooks must be able to define these names.
#undef curl_easy_setopt
#undef curl_easy_getinfo
#undef curl_multi_setopt
#undef curl_multi_socket

// Newer than the oldest headers that build this. The values are part of libcurl's ABI.
#if !CURL_AT_LEAST_VERSION(8, 8, 0)
CURLMcode curl_multi_waitfds(CURLM *multi, struct curl_waitfd *fds, unsigned size, unsigned *count);
#endif
#if !CURL_AT_LEAST_VERSION(8, 4, 0)
CURL **curl_multi_get_handles(CURLM *multi);
#endif
#if !CURL_AT_LEAST_VERSION(8, 16, 0)
typedef enum {
    CURLMINFO_XFERS_CURRENT = 1,
    CURLMINFO_XFERS_RUNNING = 2,
    CURLMINFO_XFERS_DONE = 4,
    CURLMINFO_XFERS_ADDED = 5
} CURLMinfo_offt;
CURLMcode curl_multi_get_offt(CURLM *multi, CURLMinfo_offt info, curl_off_t *value);
#endif
#if !CURL_AT_LEAST_VERSION(8, 17, 0)
enum { CURLMNOTIFY_INFO_READ = 0, CURLMNOTIFY_EASY_DONE = 1 };
enum { CURLMOPT_NOTIFYFUNCTION = CURLOPTTYPE_FUNCTIONPOINT + 18, CURLMOPT_NOTIFYDATA = CURLOPTTYPE_OBJECTPOINT + 19 };
typedef void (*curl_notify_callback)(CURLM *multi, unsigned notification, CURL *easy, void *data);
CURLMcode curl_multi_notify_enable(CURLM *multi, unsigned notification);
CURLMcode curl_multi_notify_disable(CURLM *multi, unsigned notification);
#endif

#include <curl/mprintf.h>

// Without the "curl_" in front.
// clang-format off
#define LIBCURL_FUNCTIONS(X) \
    X(easy_init) X(easy_cleanup) X(easy_duphandle) X(easy_reset) X(easy_setopt) X(easy_getinfo) X(easy_perform) \
    X(easy_pause) X(easy_header) X(easy_nextheader) X(multi_init) X(multi_cleanup) X(multi_setopt) \
    X(multi_add_handle) X(multi_remove_handle) X(multi_perform) X(multi_socket_action) X(multi_socket_all) \
    X(multi_assign) X(multi_info_read) X(multi_timeout) X(multi_wait) X(multi_poll) X(multi_fdset) X(multi_waitfds) \
    X(multi_get_handles) X(multi_get_offt) X(multi_notify_enable) X(multi_notify_disable) X(url_get) X(free) \
    X(maprintf) X(slist_append) X(slist_free_all) X(version_info) X(easy_option_by_id)
// clang-format on

#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *(name);

// What an old libcurl lacks is NULL.
struct libcurl {
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
    unsigned version; // 0xMMmmpp
    const void *object;
    struct libcurl *next;
};

struct libcurl_caller {
    const struct libcurl *curl; // NULL if none is loaded
    bool is_libcurl;            // libcurl is calling itself
};

// The libcurl that the code at this address would have called without the preload.
struct libcurl_caller libcurl_for(const void *caller);
