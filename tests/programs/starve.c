// A preload that fails one allocation of another library, and counts what that library never frees.
//   STARVE_LIBRARY   part of the library's file name
//   STARVE_NUMBER    which of its allocations fails, from 1; 0 for none
//   STARVE_TALLY     gets their number at exit, then "OFFSET BLOCKS-MADE BLOCKS-LEFT" for each place that allocates
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

enum { ROWS = 4096, COLUMNS = 16, SITES = 1024 };

// A place in the library that allocates.
struct site {
    atomic_size_t offset;
    atomic_long made, live;
};

struct slot {
    _Atomic(void *) block;
    struct site *site;
};

static struct site sites[SITES];
static struct slot slots[ROWS][COLUMNS];
static atomic_long allocations;
static const char *library;
static long doomed;

__attribute__((constructor)) static void read_settings(void)
{
    const char *number = getenv("STARVE_NUMBER");
    doomed = number ? atol(number) : 0;
    library = getenv("STARVE_LIBRARY");
}

__attribute__((destructor)) static void write_tally(void)
{
    const char *path = getenv("STARVE_TALLY");
    FILE *file = path ? fopen(path, "we") : NULL;
    if (!file)
        return;
    fprintf(file, "%ld\n", allocations);
    for (const struct site *site = sites; site < sites + SITES; site++)
        if (site->offset)
            fprintf(file, "%#zx %ld %ld\n", site->offset, site->made, site->live);
    fclose(file);
}

// NULL outside the library.
static struct site *site_of(void *caller)
{
    struct dl_find_object object;
    if (!library || _dl_find_object(caller, &object) != 0 || !strstr(object.dlfo_link_map->l_name, library))
        return NULL;
    size_t offset = (uintptr_t)caller - object.dlfo_link_map->l_addr;
    for (size_t index = offset;; index++) {
        size_t found = 0;
        if (atomic_compare_exchange_strong(&sites[index % SITES].offset, &found, offset) || found == offset)
            return &sites[index % SITES];
    }
}

static bool is_doomed(const struct site *site)
{
    if (!site || ++allocations != doomed)
        return false;
    errno = ENOMEM;
    return true;
}

static struct slot *row_of(const void *block)
{
    return slots[((uintptr_t)block * 0x9e3779b97f4a7c15U >> 32U) % ROWS];
}

static void *remember(struct site *site, void *block)
{
    struct slot *row = row_of(block);
    for (int column = 0; site && block && column < COLUMNS; column++) {
        void *none = NULL;
        if (atomic_compare_exchange_strong(&row[column].block, &none, block)) {
            row[column].site = site;
            site->made++;
            site->live++;
            break;
        }
    }
    return block;
}

static void forget(void *block)
{
    struct slot *row = row_of(block);
    for (int column = 0; block && column < COLUMNS; column++) {
        if (row[column].block == block) {
            row[column].site->live--;
            row[column].block = NULL;
        }
    }
}

#define SITE site_of(__builtin_return_address(0))
#define RETURN_UNLESS_DOOMED(allocation) \
    struct site *site = SITE;            \
    return is_doomed(site) ? NULL : remember(site, allocation)

static char *copy(const char *text, size_t length)
{
    char *result = __libc_calloc(1, length + 1);
    return result ? memcpy(result, text, length) : NULL;
}

void *malloc(size_t size)
{
    RETURN_UNLESS_DOOMED(__libc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    RETURN_UNLESS_DOOMED(__libc_calloc(nmemb, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    RETURN_UNLESS_DOOMED(__libc_memalign(alignment, size));
}

char *strdup(const char *s)
{
    RETURN_UNLESS_DOOMED(copy(s, strlen(s)));
}

char *strndup(const char *string, size_t n)
{
    RETURN_UNLESS_DOOMED(copy(string, strnlen(string, n)));
}

void *realloc(void *ptr, size_t size)
{
    struct site *site = SITE;
    if (is_doomed(site))
        return NULL;
    forget(ptr);
    return remember(site, __libc_realloc(ptr, size));
}

void free(void *ptr)
{
    forget(ptr);
    __libc_free(ptr);
}

static int print(struct site *site, char **result, const char *format, va_list arguments)
{
    if (is_doomed(site))
        return -1;
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    *result = remember(site, __libc_malloc(size));
    return *result ? vsnprintf(*result, size, format, arguments) : -1;
}

int vasprintf(char **ptr, const char *f, va_list arg)
{
    return print(SITE, ptr, f, arg);
}

int asprintf(char **ptr, const char *fmt, ...)
{
    va_list arguments;
    va_start(arguments, fmt);
    int length = print(SITE, ptr, fmt, arguments);
    va_end(arguments);
    return length;
}

// With 64-bit offsets this defines mmap64, which is also what the product calls.
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return is_doomed(SITE) ? MAP_FAILED : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}
