#include "shims/cuda.h"

#include "shims/library.h"

#include <link.h>
#include <string.h>

#define REQUIRED(name, ...) LIBRARY_SYMBOL(struct cuda, name)
#define OPTIONAL(name, ...) LIBRARY_OPTIONAL_SYMBOL(struct cuda, name)
static const struct library_symbol symbols[] = {CUDA_FUNCTIONS(REQUIRED) CUDA_OPTIONAL_FUNCTIONS(OPTIONAL)};
static struct library library = LIBRARY(struct cuda, symbols, "libcuda.so.1");

struct search {
    unsigned long long loads_before, loads;
    bool found;
};

static int look_at_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    static const char stem[] = "libcuda.so";
    struct search *search = argument;
    search->loads = object->dlpi_adds;
    if (search->loads == search->loads_before)
        return 1;
    const char *slash = strrchr(object->dlpi_name, '/');
    search->found = strncmp(slash ? slash + 1 : object->dlpi_name, stem, sizeof stem - 1) == 0;
    return search->found;
}

bool cuda_is_loaded(void)
{
    static struct search search;
    if (!search.found) {
        search.loads_before = search.loads;
        dl_iterate_phdr(look_at_object, &search);
    }
    return search.found;
}

const struct cuda *cuda_load(void)
{
    return library_load(&library);
}
