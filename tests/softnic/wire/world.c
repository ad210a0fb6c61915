// Liveness and revocation rest on byte-range locks of the state file, because the kernel drops those of a dead process.
// Owners take classic locks, which children do not inherit. Everyone else uses open-file-description locks, which
// conflict with classic ones even inside one process.
#include "tests/softnic/wire/world.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_KEY = 0x100, KEY_LIMIT = 1 << 24 };
#define LOCKS_PER_KEY ((off_t)1 << 32) // one byte per thread id; the range of key 0 belongs to the owners

static pthread_once_t mapped = PTHREAD_ONCE_INIT;
static struct world *world;
static char folder[PATH_MAX / 2];
static int state_fd = -1; // never closed, since that would drop this process's classic locks
static uint64_t world_id;

int nic_raise_fd(int fd)
{
    if (fd < 0 || fd > 9)
        return fd;
    int raised = fcntl(fd, F_DUPFD_CLOEXEC, 10);
    close(fd);
    return raised;
}

int nic_open_shared(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, flags | O_CLOEXEC | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        return open(path, flags | O_CLOEXEC);
    fchmod(fd, 0666);
    return fd;
}

static void map_world(bool raise_fd)
{
    const char *name = getenv("SOFTNIC_DIR");
    if (!name || !*name || strlen(name) >= sizeof folder)
        return;
    snprintf(folder, sizeof folder, "%s", name);
    state_fd = nic_open_shared("state", O_RDWR);
    if (raise_fd)
        state_fd = nic_raise_fd(state_fd);
    struct stat status;
    if (state_fd < 0 || fstat(state_fd, &status))
        return;
    if (status.st_size < (off_t)sizeof *world && ftruncate(state_fd, sizeof *world))
        return;
    world_id = (uint64_t)status.st_dev << 40 ^ status.st_ino;
    void *mapping = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED, state_fd, 0);
    if (mapping == MAP_FAILED)
        return;
    madvise(mapping, sizeof *world, MADV_RANDOM); // reading ahead would cost the client a millisecond
    world = mapping;
}

static void map_for_client(void)
{
    map_world(true);
}

// Moving the descriptor closes one, which would drop the locks of a client in the same process.
static void map_for_server(void)
{
    map_world(false);
}

struct world *nic_world(void)
{
    pthread_once(&mapped, map_for_client);
    return world;
}

bool nic_join_as_server(void)
{
    pthread_once(&mapped, map_for_server);
    return world;
}

const char *nic_folder(void)
{
    return folder;
}

uint64_t nic_world_id(void)
{
    return world_id;
}

void nic_log(const char *file, const char *subject, const char *text)
{
    int fd = nic_open_shared(file, O_WRONLY | O_APPEND);
    if (fd < 0)
        return;
    dprintf(fd, "%s[%d]: %s: %s\n", program_invocation_short_name, getpid(), subject, text);
    close(fd);
}

static bool lock_bytes(int command, short type, off_t start, off_t length)
{
    struct flock lock = {.l_type = type, .l_start = start, .l_len = length};
    return TEMP_FAILURE_RETRY(fcntl(state_fd, command, &lock)) == 0;
}

uint32_t nic_new_owner(void)
{
    uint32_t owner = ++world->serials_issued;
    return lock_bytes(F_SETLK, F_WRLCK, owner, 1) ? owner : 0;
}

pid_t nic_owner_pid(uint32_t owner)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = owner, .l_len = 1};
    return fcntl(state_fd, F_OFD_GETLK, &lock) || lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

uint32_t nic_publish(struct table *table, uint32_t owner, const struct slot *contents)
{
    for (int tries = 0; tries < SLOTS; tries++) {
        uint32_t key = FIRST_KEY + table->keys_issued++ % (KEY_LIMIT - FIRST_KEY);
        struct slot *slot = &table->slots[key % SLOTS];
        uint32_t previous = slot->owner;
        if ((previous && nic_owner_pid(previous)) || !atomic_compare_exchange_strong(&slot->owner, &previous, owner))
            continue;
        slot->key = 0;
        if (table == &world->regions)
            slot->region = contents->region;
        else
            slot->target = contents->target;
        slot->key = key;
        return key;
    }
    return 0;
}

bool nic_look_up(struct table *table, uint32_t key, struct slot *copy, pid_t *pid)
{
    const struct slot *slot = &table->slots[key % SLOTS];
    if (!key || slot->key != key)
        return false;
    if (table == &world->regions)
        copy->region = slot->region;
    else
        copy->target = slot->target;
    *pid = nic_owner_pid(slot->owner);
    return *pid > 0 && slot->key == key;
}

void nic_revoke(struct table *table, uint32_t key)
{
    struct slot *slot = &table->slots[key % SLOTS];
    slot->key = 0;
    if (table == &world->regions && lock_bytes(F_SETLKW, F_WRLCK, key * LOCKS_PER_KEY, LOCKS_PER_KEY))
        lock_bytes(F_SETLK, F_UNLCK, key * LOCKS_PER_KEY, LOCKS_PER_KEY);
    slot->owner = 0;
}

bool nic_hold(uint32_t key)
{
    return key && key < KEY_LIMIT && lock_bytes(F_OFD_SETLKW, F_RDLCK, key * LOCKS_PER_KEY + gettid(), 1);
}

void nic_release(uint32_t key)
{
    lock_bytes(F_OFD_SETLK, F_UNLCK, key * LOCKS_PER_KEY + gettid(), 1);
}
