#include "core/buffer/buffer.h"

#include "core/buffer/memory.h"
#include "core/buffer/registration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

struct bytes {
    void *data;
    size_t size;
};

struct buffer {
    struct bytes key;
    struct area area;
    size_t holders;
    UT_hash_handle hh;
};

struct buffer_use {
    struct buffer *buffer;
    struct memory *memory;
    struct registration *registration;
    unsigned epoch; // of the registration
    bool region_failed;
};

static struct buffer *buffers;

static struct buffer *add_buffer(struct bytes key)
{
    struct buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer)
        return NULL;
    buffer->key = key;
    buffer->area = (struct area){.data = key.data, .size = key.size};
    HASH_ADD(hh, buffers, key, sizeof key, buffer);
    if (buffer->hh.tbl)
        return buffer;
    free(buffer);
    return NULL;
}

struct buffer *buffer_name(void *data, size_t size)
{
    struct bytes key = {data, size};
    struct buffer *buffer = NULL;
    lock_take(LOCK_BUFFERS);
    // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): it loses track of a struct read as bytes
    HASH_FIND(hh, buffers, &key, sizeof key, buffer);
    if (!buffer)
        buffer = add_buffer(key);
    if (buffer)
        buffer->holders++;
    lock_drop(LOCK_BUFFERS);
    return buffer;
}

struct buffer *buffer_retain(struct buffer *buffer)
{
    if (!buffer)
        return NULL;
    lock_take(LOCK_BUFFERS);
    buffer->holders++;
    lock_drop(LOCK_BUFFERS);
    return buffer;
}

void buffer_release(struct buffer *buffer)
{
    if (!buffer)
        return;
    lock_take(LOCK_BUFFERS);
    if (--buffer->holders == 0) {
        HASH_DEL(buffers, buffer);
        area_clear(&buffer->area);
        free(buffer);
    }
    lock_drop(LOCK_BUFFERS);
}

size_t buffer_size(const struct buffer *buffer)
{
    return buffer->key.size;
}

struct buffer_use *buffer_use_begin(struct buffer *buffer)
{
    struct buffer_use *use = calloc(1, sizeof *use);
    if (!use)
        return NULL;
    struct bytes key = buffer->key;
    use->memory =
        address_is_on_device(key.data) ? device_memory_open(key.data, key.size) : host_memory_open(key.data, key.size);
    if (!use->memory) {
        free(use);
        return NULL;
    }
    use->buffer = buffer_retain(buffer);
    return use;
}

static struct registration *own_registration(const struct buffer_use *use)
{
    return use->epoch == process_epoch() ? use->registration : NULL;
}

void buffer_use_end(struct buffer_use *use)
{
    if (!use)
        return;
    use->memory->kind->close(use->memory);
    if (own_registration(use))
        registration_give(use->registration);
    buffer_release(use->buffer);
    free(use);
}

const char *buffer_use_error(const struct buffer_use *use)
{
    return use->memory->error[0] ? use->memory->error : NULL;
}

void buffer_use_for(struct buffer_use *use, bool remote_write, uint64_t party)
{
    area_revoke_others(&use->buffer->area, remote_write, party);
}

static bool may_touch(struct buffer_use *use, uint64_t offset, uint64_t length)
{
    struct memory *memory = use->memory;
    if (offset > memory->size || length > memory->size - offset)
        memory_fail(memory, "%" PRIu64 " bytes at offset %" PRIu64 " do not fit the buffer of %zu bytes", length,
                    offset, memory->size);
    return !buffer_use_error(use);
}

static bool may_comb(struct buffer_use *use, struct comb comb)
{
    uint64_t span = 0;
    if (comb.count > 0 && (__builtin_mul_overflow(comb.count - 1, comb.stride, &span) ||
                           __builtin_add_overflow(span, sizeof(uint64_t), &span)))
        span = UINT64_MAX;
    return may_touch(use, comb.offset, span);
}

bool buffer_read(struct buffer_use *use, uint64_t offset, void *into, size_t length)
{
    return may_touch(use, offset, length) &&
           (length == 0 || use->memory->kind->read(use->memory, offset, into, length));
}

bool buffer_write(struct buffer_use *use, uint64_t offset, const void *from, size_t length)
{
    return may_touch(use, offset, length) &&
           (length == 0 || use->memory->kind->write(use->memory, offset, from, length));
}

bool buffer_flush(struct buffer_use *use)
{
    return !buffer_use_error(use) && use->memory->kind->flush(use->memory);
}

bool buffer_crc(struct buffer_use *use, enum crc_kind kind, uint64_t offset, uint64_t length, uint64_t *crc)
{
    *crc = 0;
    return may_touch(use, offset, length) &&
           (length == 0 || use->memory->kind->crc(use->memory, kind, offset, length, crc));
}

bool buffer_gather(struct buffer_use *use, uint64_t offset, size_t stride, size_t count, uint64_t *words)
{
    struct comb comb = {offset, stride, count};
    return may_comb(use, comb) && (count == 0 || use->memory->kind->gather(use->memory, comb, words));
}

bool buffer_scatter(struct buffer_use *use, uint64_t offset, size_t stride, size_t count, const uint64_t *words)
{
    struct comb comb = {offset, stride, count};
    return may_comb(use, comb) && (count == 0 || use->memory->kind->scatter(use->memory, comb, words));
}

static enum reason wrap_memory(void *context, const struct grant *grant, struct region **region)
{
    struct memory *memory = context;
    return memory->kind->wrap(memory, grant, region);
}

struct region *buffer_region(struct buffer_use *use, const struct grant *grant)
{
    struct memory *memory = use->memory;
    if (use->region_failed || buffer_use_error(use) || memory->size == 0)
        return NULL;
    if (!memory->kind->expose(memory, grant)) {
        buffer_use_for(use, grant->remote_write, grant->party);
        return NULL;
    }
    if (!own_registration(use)) {
        use->registration = registration_take(&use->buffer->area, memory->allocation, grant, wrap_memory, memory);
        use->epoch = process_epoch();
    }
    return use->registration ? registration_region(use->registration, grant) : NULL;
}

void buffer_region_failed(struct buffer_use *use)
{
    if (use->region_failed)
        return;
    use->region_failed = true;
    area_refuse(&use->buffer->area);
    use->memory->kind->region_failed(use->memory);
}
