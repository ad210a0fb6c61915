#include "shims/libcrypto.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

enum { LONGEST_WAIT_MS = 2000 };

static const char *const sonames[] = {"libcrypto.so.3", "libcrypto.so.1.1", NULL};

static struct libcrypto table;
static _Atomic enum { UNKNOWN, PRESENT, ABSENT } outcome;
static _Atomic pid_t loading_process;

static bool fill_table(void *handle)
{
#define FIND(name) &&(table.name = (__typeof__(table.name))dlsym(handle, #name))
    return handle LIBCRYPTO_FUNCTIONS(FIND);
}

// The loader gives a loaded library to everyone who later asks for its soname, and a program's own libcrypto is often
// newer than the system's. So unless the program has one already, ours goes in a namespace of its own.
static bool find_and_fill(void)
{
    for (const char *const *soname = sonames; *soname; soname++)
        if (fill_table(dlopen(*soname, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD)))
            return true;
    for (const char *const *soname = sonames; *soname; soname++)
        if (fill_table(dlmopen(LM_ID_NEWLM, *soname, RTLD_LAZY | RTLD_LOCAL)))
            return true;
    return false;
}

// Namespaces are few, so only one thread loads. The others wait with a limit rather than on a lock: one of them may be
// inside a constructor, holding the loader's own lock.
static void load_or_wait(void)
{
    pid_t self = getpid();
    if (atomic_exchange(&loading_process, self) != self && outcome == UNKNOWN) {
        outcome = find_and_fill() ? PRESENT : ABSENT;
        dlerror(); // the program must not find our failure there
    }
    for (int waited = 0; outcome == UNKNOWN && waited < LONGEST_WAIT_MS; waited++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

const struct libcrypto *libcrypto_load(void)
{
    if (outcome == UNKNOWN) {
        int saved = errno;
        load_or_wait();
        errno = saved;
    }
    return outcome == PRESENT ? &table : NULL;
}
