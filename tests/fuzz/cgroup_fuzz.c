// The NUL-separated pieces of the input are /proc/self/cgroup, mountinfo and the files of a cgroup mounted at "m".
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/text.h"
#include "core/fabric/cgroup.h"

static const char *const files[] = {"cgroup",
                                    "mountinfo",
                                    "m/memory.stat",
                                    "m/memory.max",
                                    "m/memory.current",
                                    "m/memory.limit_in_bytes",
                                    "m/memory.usage_in_bytes"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char folder[] = "/tmp/cgroup_fuzz.XXXXXX", *before = getcwd(NULL, 0);
    if (!before || !mkdtemp(folder) || chdir(folder) != 0 || mkdir("m", 0700) != 0)
        abort();
    for (size_t i = 0, at = 0; i < COUNT(files); i++) {
        size_t length = at < size ? strnlen((const char *)data + at, size - at) : 0;
        FILE *file = fopen(files[i], "w");
        assert(file);
        if (length)
            fwrite(data + at, 1, length, file);
        fclose(file);
        at += length + 1;
    }
    int64_t headroom = cgroup_headroom(".", CGROUP_UNLIMITED);
    assert(headroom >= 0 && headroom <= CGROUP_UNLIMITED);
    for (size_t i = 0; i < COUNT(files); i++)
        unlink(files[i]);
    if (rmdir("m") != 0 || chdir(before) != 0 || rmdir(folder) != 0)
        abort();
    free(before);
    return 0;
}
