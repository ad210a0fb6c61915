#include "shims/libcurl.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SLOTS = 64 };

// Both lists only grow, without a lock: the loader's own lock may be held by whoever calls a hook.
struct site {
    const void *address;
    struct libcurl_caller caller;
    struct site *next;
};
static struct site *_Atomic sites[SLOTS];
static struct libcurl *_Atomic libcurls;

// Every libcurl has it, and we do not hook it.
static const char landmark[] = "curl_easy_strerror";

static struct link_map *object_at(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

// Searches one object and its dependencies.
static void *find_from(const char *path, const char *version)
{
    void *library = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return NULL;
    void *symbol = version ? dlvsym(library, landmark, version) : dlsym(library, landmark);
    dlclose(library);
    return symbol;
}

static const char *version_tag(void *symbol)
{
    static const char *const tags[] = {"CURL_OPENSSL_4", "CURL_GNUTLS_3", "CURL_GNUTLS_4", "CURL_NSS_3"};
    const struct link_map *object = object_at(symbol);
    for (size_t i = 0; object && i < sizeof tags / sizeof *tags; i++)
        if (find_from(object->l_name, tags[i]) == symbol)
            return tags[i];
    return NULL;
}

struct nth_object {
    size_t countdown;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct nth_object *nth = data;
    if (nth->countdown-- > 0)
        return 0;
    if (!memccpy(nth->path, info->dlpi_name, '\0', sizeof nth->path))
        nth->path[0] = '\0';
    return 1;
}

// For callers that name no libcurl: generated code, or a function that jumped to the hook in place of calling it.
static void *find_anywhere(void)
{
    void *symbol = NULL;
    struct nth_object nth;
    for (size_t i = 0; !symbol && (nth.countdown = i, dl_iterate_phdr(copy_nth_path, &nth)); i++)
        symbol = find_from(nth.path, NULL);
    return symbol;
}

// As the loader would: the global scope first, unless symbol versions keep two libcurls apart.
static void *find_for(const struct link_map *caller)
{
    void *own = caller ? find_from(caller->l_name, NULL) : NULL;
    if (own && object_at(own) == caller)
        return own;
    void *global = dlsym(RTLD_NEXT, landmark);
    if (!own || !global || own == global)
        return own ? own : global ? global : find_anywhere();
    const char *tag = version_tag(own);
    if (!tag || !version_tag(global))
        return global;
    void *tagged = dlvsym(RTLD_NEXT, landmark, tag);
    return tagged ? tagged : own;
}

static const struct libcurl *table_of(const struct link_map *object)
{
    for (const struct libcurl *curl = libcurls; curl; curl = curl->next)
        if (curl->object == object)
            return curl;
    // The reference is kept for good: handles and connections of ours outlive the program's interest in libcurl.
    void *library = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    static struct libcurl reserve[4];
    static atomic_size_t reserved;
    size_t index = reserved++;
    struct libcurl *curl = index < sizeof reserve / sizeof *reserve ? &reserve[index] : calloc(1, sizeof *curl);
    if (!curl)
        return NULL;
#define LOOK_UP(name) curl->name = (__typeof__(curl->name))dlsym(library ? library : RTLD_NEXT, "curl_" #name);
    LIBCURL_FUNCTIONS(LOOK_UP)
    curl->version = curl->version_info ? curl->version_info(CURLVERSION_FIRST)->version_num : 0;
    curl->object = object;
    curl->next = libcurls;
    while (!atomic_compare_exchange_weak(&libcurls, &curl->next, curl))
        continue;
    return curl;
}

__attribute__((noinline)) static struct libcurl_caller resolve(const void *address, struct site *_Atomic *slot)
{
    const struct link_map *caller = object_at(address), *object = object_at(find_for(caller));
    struct libcurl_caller found = {object ? table_of(object) : NULL, object && object == caller};
    dlerror(); // a failed look-up of ours is not the program's
    struct site *site = found.curl ? malloc(sizeof *site) : NULL;
    if (site) {
        *site = (struct site){address, found, *slot};
        while (!atomic_compare_exchange_weak(slot, &site->next, site))
            continue;
    }
    return found;
}

struct libcurl_caller libcurl_for(const void *caller)
{
    struct site *_Atomic *slot = &sites[(uintptr_t)caller % SLOTS];
    for (const struct site *site = *slot; site; site = site->next)
        if (site->address == caller)
            return site->caller;
    return resolve(caller, slot);
}
