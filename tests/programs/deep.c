// A module for RTLD_DEEPBIND: its calls reach libcurl without passing any preload.
#include <curl/curl.h>

CURL *deep_acquire(void)
{
    return curl_easy_init();
}

void deep_release(CURL *easy)
{
    curl_easy_cleanup(easy);
}
