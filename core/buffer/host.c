// Memory that the CPU may touch.
#include "core/base/log.h"
#include "core/buffer/memory.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct host_memory {
    struct memory memory;
    bool known_writable;
};

// Has the kernel touch the word around a byte, so that a fault is an error code and no signal. These futex operations
// compare the word, or atomically add nothing to it.
static bool byte_faults(const char *byte, bool write)
{
    uint32_t own = 0;
    const char *word = byte - (uintptr_t)byte % sizeof own;
    int saved = errno;
    long result = write ? syscall(SYS_futex, &own, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                                  FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0))
                        : syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &own, 0);
    bool faults = result < 0 && errno == EFAULT;
    errno = saved;
    return faults;
}

static bool ends_fault(const struct memory *memory, bool write)
{
    return byte_faults(memory->data, write) || byte_faults(memory->data + memory->size - 1, write);
}

static bool check_writable(struct memory *memory)
{
    struct host_memory *host = (struct host_memory *)memory;
    if (!host->known_writable && ends_fault(memory, true))
        return memory_fail(memory, "the buffer is read-only, so it cannot take a download");
    host->known_writable = true;
    return true;
}

static bool host_read(struct memory *memory, size_t offset, void *into, size_t length)
{
    memcpy(into, memory->data + offset, length);
    return true;
}

static bool host_write(struct memory *memory, size_t offset, const void *from, size_t length)
{
    if (!check_writable(memory))
        return false;
    memcpy(memory->data + offset, from, length);
    return true;
}

static bool host_flush(struct memory *memory)
{
    (void)memory;
    return true;
}

static bool host_crc(struct memory *memory, enum crc_kind kind, size_t offset, size_t length, uint64_t *crc)
{
    *crc = crc_update(kind, 0, memory->data + offset, length);
    return true;
}

static bool host_gather(struct memory *memory, struct comb comb, uint64_t *words)
{
    for (size_t i = 0; i < comb.count; i++)
        memcpy(&words[i], memory->data + comb.offset + i * comb.stride, sizeof *words);
    return true;
}

static bool host_scatter(struct memory *memory, struct comb comb, const uint64_t *words)
{
    if (!check_writable(memory))
        return false;
    for (size_t i = 0; i < comb.count; i++)
        memcpy(memory->data + comb.offset + i * comb.stride, &words[i], sizeof *words);
    return true;
}

static bool host_expose(struct memory *memory, const struct grant *grant)
{
    return !grant->remote_write || check_writable(memory);
}

static enum reason host_wrap(struct memory *memory, const struct grant *grant, struct region **region)
{
    return region_wrap(memory->data, memory->size, HOST_MEMORY, 0, grant, region);
}

static void host_region_failed(struct memory *memory)
{
    log_message(LOG_INFO, "RDMA failed on the program's buffer of %zu bytes, so it will be copied", memory->size);
}

static void host_close(struct memory *memory)
{
    free(memory);
}

static const struct memory_kind host_kind = {
    .read = host_read,
    .write = host_write,
    .flush = host_flush,
    .crc = host_crc,
    .gather = host_gather,
    .scatter = host_scatter,
    .expose = host_expose,
    .wrap = host_wrap,
    .region_failed = host_region_failed,
    .close = host_close,
};

struct memory *host_memory_open(char *data, size_t size)
{
    struct host_memory *host = calloc(1, sizeof *host);
    if (!host)
        return NULL;
    struct memory *memory = &host->memory;
    memory->kind = &host_kind;
    memory->data = data;
    memory->size = size;
    if (size > 0 && (!data || size > UINTPTR_MAX - (uintptr_t)data || ends_fault(memory, false)))
        memory_fail(memory, "the buffer is neither readable host memory nor memory that a CUDA driver in this process "
                            "knows: it was freed, its size is wrong, or the driver is missing");
    return memory;
}
