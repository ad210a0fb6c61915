#include "tests/gateway/blob.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *home;

void blobs_keep_in(const char *directory)
{
    home = directory;
}

struct blob *blob_new(bool keep)
{
    int file = -1;
    if (keep) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/gateway-XXXXXX", home);
        file = mkostemp(path, O_CLOEXEC);
        if (file < 0)
            return NULL;
        unlink(path);
    }
    struct blob *blob = must(malloc(sizeof *blob));
    *blob = (struct blob){.references = 1, .file = file};
    return blob;
}

// By write(), which fills the page cache without the fault per page that a mapping would take.
bool blob_append(struct blob *blob, const char *bytes, size_t length)
{
    blob->size += length;
    while (blob->file >= 0 && length) {
        ssize_t written = write(blob->file, bytes, length);
        if (written <= 0)
            return false;
        bytes += written;
        length -= written;
    }
    return true;
}

bool blob_seal(struct blob *blob)
{
    if (!blob->size)
        return true;
    int flags = blob->file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    void *bytes = mmap(NULL, blob->size, PROT_READ | PROT_WRITE, flags, blob->file, 0);
    blob->bytes = bytes == MAP_FAILED ? NULL : bytes;
    return blob->bytes;
}

struct blob *blob_hold(struct blob *blob)
{
    blob->references++;
    return blob;
}

void blob_release(struct blob *blob)
{
    if (!blob || --blob->references)
        return;
    if (blob->bytes)
        munmap(blob->bytes, blob->size);
    if (blob->file >= 0)
        close(blob->file);
    free(blob);
}
