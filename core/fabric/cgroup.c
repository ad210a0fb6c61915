#include "core/fabric/cgroup.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct version {
    const char *file_system;
    const char *limit, *throttle, *usage;      // files
    const char *active_cache, *inactive_cache; // lines of memory.stat
};

static const struct version v1 = {
    "cgroup", "memory.limit_in_bytes", NULL, "memory.usage_in_bytes", "total_active_file", "total_inactive_file"};
static const struct version v2 = {"cgroup2",        "memory.max",  "memory.high",
                                  "memory.current", "active_file", "inactive_file"};

struct cgroup {
    const struct version *version;
    char *path;        // within the hierarchy
    char *folder;      // where that is mounted
    size_t top_length; // of the mount point in `folder`
};

// Calls `visit` for each line, without its end, until that returns true.
static void read_lines(const char *folder, const char *name, bool (*visit)(char *line, void *state), void *state)
{
    char *line;
    if (asprintf(&line, "%s/%s", folder, name) < 0)
        return;
    FILE *file = fopen(line, "re");
    for (size_t capacity = strlen(line); file && getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (visit(line, state))
            break;
    }
    if (file)
        fclose(file);
    free(line);
}

static bool lists_memory(char *list)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, "memory") == 0)
            return true;
    return false;
}

// "ID:CONTROLLERS:PATH". Where both versions are mounted, v1 has the controller if it lists it.
static bool visit_membership(char *line, void *state)
{
    struct cgroup *cgroup = state;
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return false;
    bool unified = !*controllers;
    if (!unified && !lists_memory(controllers))
        return false;
    free(cgroup->path);
    cgroup->path = strdup(line);
    cgroup->version = unified ? &v2 : &v1;
    return !unified;
}

// "ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS... - TYPE SOURCE OPTIONS". In a container, ROOT is part of our path.
static bool visit_mount(char *line, void *state)
{
    struct cgroup *cgroup = state;
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " "), *root = NULL;
    strsep(&tail, " ");
    if (strcmp(type, cgroup->version->file_system) != 0 || (cgroup->version == &v1 && !lists_memory(tail)))
        return false;
    for (int field = 0; field < 4; field++)
        root = strsep(&line, " ");
    const char *mount_point = strsep(&line, " ");
    if (!root || !mount_point)
        return false;
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(cgroup->path, root, shared) != 0 || (cgroup->path[shared] && cgroup->path[shared] != '/'))
        return false;
    if (asprintf(&cgroup->folder, "%s%s", mount_point, cgroup->path + shared) < 0)
        cgroup->folder = NULL;
    cgroup->top_length = strlen(mount_point);
    return true;
}

struct number {
    const char *key; // NULL: the file holds the number alone
    int64_t value;
};

static bool visit_number(char *line, void *state)
{
    struct number *number = state;
    if (number->key && (strcmp(strsep(&line, " "), number->key) != 0 || !line))
        return false;
    if (*line >= '0' && *line <= '9') {
        unsigned long long value = strtoull(line, NULL, 10);
        number->value = (int64_t)MIN(value, CGROUP_UNLIMITED);
    }
    return true;
}

static int64_t read_number(const char *folder, const char *name, const char *key, int64_t otherwise)
{
    struct number number = {key, otherwise};
    if (name)
        read_lines(folder, name, visit_number, &number);
    return number.value;
}

static int64_t headroom_at(const struct cgroup *cgroup, bool top, int64_t enough)
{
    const struct version *version = cgroup->version;
    const char *folder = cgroup->folder;
    int64_t limit = read_number(folder, version->limit, NULL, CGROUP_UNLIMITED);
    int64_t other = version == &v1 && top // v1 tells of the limits above the mount, which we cannot see
                        ? read_number(folder, "memory.stat", "hierarchical_memory_limit", CGROUP_UNLIMITED)
                        : read_number(folder, version->throttle, NULL, CGROUP_UNLIMITED);
    limit = MIN(limit, other);
    if (limit == CGROUP_UNLIMITED)
        return limit;
    int64_t used = read_number(folder, version->usage, NULL, 0);
    if (limit - used < enough) {
        used -= read_number(folder, "memory.stat", version->active_cache, 0);
        used -= read_number(folder, "memory.stat", version->inactive_cache, 0);
    }
    return limit - MIN(MAX(used, 0), limit);
}

int64_t cgroup_headroom(const char *process, int64_t enough)
{
    struct cgroup cgroup = {0};
    read_lines(process, "cgroup", visit_membership, &cgroup);
    if (cgroup.path)
        read_lines(process, "mountinfo", visit_mount, &cgroup);
    int64_t least = CGROUP_UNLIMITED;
    for (bool top = !cgroup.folder; !top;) {
        char *last = strrchr(cgroup.folder + cgroup.top_length, '/');
        top = !last;
        // "/" names the top once more.
        int64_t headroom = last && !last[1] ? least : headroom_at(&cgroup, top, enough);
        least = MIN(least, headroom);
        if (last)
            *last = '\0';
    }
    free(cgroup.path);
    free(cgroup.folder);
    return least;
}
