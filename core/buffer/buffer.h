// Memory that the program owns, on the host or on a GPU, as the source or destination of a transfer.
#pragma once

#include "core/checksum/crc.h"
#include "core/fabric/region.h"

// Shared and counted between the handles that name the same bytes; its registration lasts until the last lets go.
struct buffer;

// Touches neither the memory, the fabric nor CUDA. NULL without memory.
struct buffer *buffer_name(void *data, size_t size);
struct buffer *buffer_retain(struct buffer *buffer);
// Takes NULL.
void buffer_release(struct buffer *buffer);
size_t buffer_size(const struct buffer *buffer);

// Whether the CPU must keep off this address. Loads and initialises nothing, and is cheap where CUDA is not in use.
// Like buffer_use_begin, it may call dlopen on a driver that the program has loaded.
bool address_is_on_device(const void *address);

// One transfer's access to a buffer, from one thread at a time.
struct buffer_use;

// NULL without memory. If the buffer cannot be used, buffer_use_error says so at once. For a device, it waits
// for the work that the program has queued.
struct buffer_use *buffer_use_begin(struct buffer *buffer);
// Takes NULL.
void buffer_use_end(struct buffer_use *use);
// NULL until a call has failed; then a message for the program.
const char *buffer_use_error(const struct buffer_use *use);

// Revokes the idle keys over these bytes unless they are for this direction and party (as in struct grant; 0 for a
// host that has none). buffer_region does so itself; call this before the payload moves in any other way.
void buffer_use_for(struct buffer_use *use, bool remote_write, uint64_t party);

// Copies of any size. For a device, sequential ones go through pinned staging buffers and overlap with the caller's
// own work; the host bytes are free again when the call returns.
bool buffer_read(struct buffer_use *use, uint64_t offset, void *into, size_t length);
bool buffer_write(struct buffer_use *use, uint64_t offset, const void *from, size_t length);
// Waits until every write has landed.
bool buffer_flush(struct buffer_use *use);
bool buffer_crc(struct buffer_use *use, enum crc_kind kind, uint64_t offset, uint64_t length, uint64_t *crc);

// Reads or writes `count` unaligned 8-byte words that lie `stride` bytes apart, and waits for it. A gather sees what a
// card has written.
bool buffer_gather(struct buffer_use *use, uint64_t offset, size_t stride, size_t count, uint64_t *words);
bool buffer_scatter(struct buffer_use *use, uint64_t offset, size_t stride, size_t count, const uint64_t *words);

// The whole buffer, registered for this grant and valid until the use ends. NULL: stage through the pool instead.
struct region *buffer_region(struct buffer_use *use, const struct grant *grant);
// Transfers on that region failed where the pool's succeeded: offer it no more.
void buffer_region_failed(struct buffer_use *use);
