// What every call goes through.
#include "tests/cuda/stand_in/stand_in.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *this_call;
static pid_t initialised_in;

void rule_broken(const char *text)
{
    fprintf(stderr, "libcuda stand-in: %s: %s\n", this_call, text);
    abort();
}

void *allocate(size_t size)
{
    void *bytes = calloc(1, size);
    rule(bytes, "the stand-in is out of memory");
    return bytes;
}

static void log_call(const char *name)
{
    const char *path = getenv("CUDA_STAND_IN_LOG");
    int log = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644) : -1;
    if (log < 0)
        return;
    dprintf(log, "%s\n", name);
    close(log);
}

// NAME fails every call of that name, and NAME:N the Nth since the variable took this value.
static bool told_to_fail(const char *name)
{
    static char last[80];
    static long calls;
    const char *wanted = getenv("CUDA_STAND_IN_FAIL");
    wanted = wanted ? wanted : "";
    if (strcmp(wanted, last) != 0) {
        snprintf(last, sizeof last, "%s", wanted);
        calls = 0;
    }
    size_t length = strcspn(wanted, ":");
    if (length != strlen(name) || strncmp(wanted, name, length) != 0)
        return false;
    return !wanted[length] || ++calls == atol(wanted + length + 1);
}

CUresult call_begin(const char *name)
{
    pthread_mutex_lock(&lock);
    this_call = name;
    log_call(name);
    if (!initialised_in && strcmp(name, "cuInit") == 0)
        initialised_in = getpid();
    if (initialised_in != getpid())
        return CUDA_ERROR_NOT_INITIALIZED;
    return told_to_fail(name) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

void call_end(const CUresult *unused)
{
    (void)unused;
    pthread_mutex_unlock(&lock);
}

CUresult cuInit(unsigned flags)
{
    CALL;
    rule(flags == 0, "the flags must be 0");
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(unsigned result, const char **name)
{
#define NAME_OF(constant, value)                                  \
    if (result == (value) && strncmp(#constant, "CUDA_", 5) == 0) \
        *name = #constant;
    *name = NULL;
    CUDA_CONSTANTS(NAME_OF)
    CUDA_PROGRAM_CONSTANTS(NAME_OF)
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
