#include "shims/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char absent;

static bool fill_table(const struct library *library, const char *soname, char *table)
{
    void *handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return false;
    for (size_t i = 0; i < library->symbol_count; i++) {
        const struct library_symbol *symbol = &library->symbols[i];
        void *function = dlsym(handle, symbol->name);
        if (!function && !symbol->optional)
            return false;
        memcpy(table + symbol->offset, (const void *)&function, sizeof function);
    }
    return true;
}

// There is no lock for a fork or a constructor to meet: racing threads each fill a table, and the first is kept.
static const void *publish_table(struct library *library)
{
    char *table = calloc(1, library->table_size);
    if (!table)
        return &absent;
    const void *mine = &absent, *first = NULL;
    for (const char *const *soname = library->sonames; *soname && mine == &absent; soname++)
        if (fill_table(library, *soname, table))
            mine = table;
    dlerror(); // the program must not find our failure there
    if (atomic_compare_exchange_strong(&library->table, &first, mine))
        first = mine;
    if (first != table)
        free(table);
    return first;
}

const void *library_load(struct library *library)
{
    const void *table = atomic_load(&library->table);
    if (!table) {
        int saved = errno;
        table = publish_table(library);
        errno = saved;
    }
    return table == &absent ? NULL : table;
}
