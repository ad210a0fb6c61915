// An interpreter in miniature: it has no libcurl, and loads modules that each bring their own.
//   host [--deep] MODULE SCRIPT [MODULE SCRIPT]...
#include "tests/programs/must.h"

#include <dlfcn.h>
#include <string.h>

// A module's libraries must stay its own, or the next module would bind to them.
static void check_global_scope(void)
{
    const char *names[] = {"curl_version", "curl_slist_append", "EVP_Digest", "ibv_get_device_list"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (dlsym(RTLD_DEFAULT, names[i]))
            errx(EXIT_BROKEN, "BROKEN: %s is in the global scope", names[i]);
}

int main(int argc, char **argv)
{
    int deep = argc > 1 && strcmp(argv[1], "--deep") == 0;
    int status = 0;
    for (int i = 1 + deep; i + 1 < argc; i += 2) {
        void *module = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL | (deep ? RTLD_DEEPBIND : 0));
        int (*run)(int, char **) = module ? (int (*)(int, char **))dlsym(module, "observe_main") : NULL;
        if (!run)
            errx(EXIT_MISUSE, "%s", dlerror());
        status |= run(2, argv + i);
        check_global_scope();
    }
    return status;
}
