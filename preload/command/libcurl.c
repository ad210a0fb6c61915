#include "preload/command/libcurl.h"

#include <dlfcn.h>

const struct doctor_curl *doctor_curl(void)
{
    static struct doctor_curl table;
    static bool complete;
    if (!complete &&
        (dlopen("libcurl.so.4", RTLD_NOW | RTLD_GLOBAL) || dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_GLOBAL))) {
        complete = true;
#define BIND(name) complete &= (table.name = dlsym(RTLD_DEFAULT, #name)) != NULL;
        DOCTOR_CURL_FUNCTIONS(BIND)
    }
    return complete ? &table : NULL;
}
