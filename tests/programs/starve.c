// A preload that fails one allocation of another library, and counts what that library never frees.
//   STARVE_LIBRARY   part of the library's file name
//   STARVE_NUMBER    which of its allocations fails, from 1; 0 for none
//   STARVE_TALLY     gets "ALLOCATIONS LIVE-BLOCKS" at exit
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

enum { ROWS = 4096, COLUMNS = 16 };

static _Atomic(void *) live[ROWS][COLUMNS];
static atomic_long allocations, live_blocks;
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
    fprintf(file, "%ld %ld\n", allocations, live_blocks);
    fclose(file);
}

static bool is_watched(void *caller)
{
    struct dl_find_object object;
    return library && _dl_find_object(caller, &object) == 0 && strstr(object.dlfo_link_map->l_name, library);
}

static bool is_doomed(bool watched)
{
    if (!watched || ++allocations != doomed)
        return false;
    errno = ENOMEM;
    return true;
}

static bool exchange(void *block, void *from, void *to)
{
    _Atomic(void *) *row = live[((uintptr_t)block * 0x9e3779b97f4a7c15U >> 32U) % ROWS];
    for (int column = 0; column < COLUMNS; column++) {
        void *expected = from;
        if (row[column] == from && atomic_compare_exchange_strong(&row[column], &expected, to))
            return true;
    }
    return false;
}

static void *remember(bool watched, void *block)
{
    if (watched && block)
        live_blocks += exchange(block, NULL, block);
    return block;
}

static bool forget(void *block)
{
    bool known = block && exchange(block, block, NULL);
    live_blocks -= known;
    return known;
}

#define WATCHED is_watched(__builtin_return_address(0))
#define RETURN_UNLESS_DOOMED(allocation) \
    bool watched = WATCHED;              \
    return is_doomed(watched) ? NULL : remember(watched, allocation)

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
    bool watched = WATCHED;
    if (is_doomed(watched))
        return NULL;
    watched |= forget(ptr);
    return remember(watched, __libc_realloc(ptr, size));
}

void free(void *ptr)
{
    forget(ptr);
    __libc_free(ptr);
}

static int print(bool watched, char **result, const char *format, va_list arguments)
{
    if (is_doomed(watched))
        return -1;
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    *result = remember(watched, __libc_malloc(size));
    return *result ? vsnprintf(*result, size, format, arguments) : -1;
}

int vasprintf(char **ptr, const char *f, va_list arg)
{
    return print(WATCHED, ptr, f, arg);
}

int asprintf(char **ptr, const char *fmt, ...)
{
    va_list arguments;
    va_start(arguments, fmt);
    int length = print(WATCHED, ptr, fmt, arguments);
    va_end(arguments);
    return length;
}

// With 64-bit offsets this defines mmap64, which is also what the product calls.
void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return is_doomed(WATCHED) ? MAP_FAILED : (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}
