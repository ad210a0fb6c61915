#include "core/transfer/upload.h"

// The CRC follows each step while its bytes are still in the core's own cache.
#define COPY_STEP (128 * KIB)
// So much is loaded before the driver gets a turn.
#define COPY_TURN (4 * MIB)
#define CRC_TURN (64 * MIB)
#define LONGEST_TURN (20 * MILLISECOND)

static enum fill buffer_broke(struct upload *upload)
{
    transfer_fail(upload->transfer, FAILURE_BUFFER);
    return FILL_STOPPED;
}

static enum fill pass_over(struct upload *upload, struct load *load)
{
    uint64_t offset = load->offset + load->done, length = load->length - load->done, crc = 0;
    enum crc_kind kind = upload->body.crc;
    if (load->wants_crc) {
        length = MIN(length, CRC_TURN);
        if (load->region == upload->copy)
            crc = crc_update(kind, 0, region_data(load->region) + offset, length);
        else if (!buffer_crc(upload->transfer->original.buffer, kind, offset, length, &crc))
            return buffer_broke(upload);
        load->crc = load->done ? crc_combine(kind, load->crc, crc, length) : crc;
    }
    load->done += length;
    return FILL_MORE;
}

static enum fill copy_in(struct upload *upload, struct load *load)
{
    struct buffer_use *buffer = upload->transfer->original.buffer;
    uint64_t goal = MIN(load->length, load->done + COPY_TURN);
    micros yield_at = clock_now() + LONGEST_TURN;
    enum fill fill = FILL_MORE;
    while (fill == FILL_MORE && load->done < goal && clock_now() < yield_at) {
        char *into = region_data(load->region) + load->done;
        size_t count = MIN(COPY_STEP, load->length - load->done);
        if (!buffer)
            fill = source_read(&upload->source, into, count, &count);
        else if (!buffer_read(buffer, load->offset + load->done, into, count))
            return buffer_broke(upload);
        if (load->wants_crc)
            load->crc = crc_update_while_filling(upload->body.crc, load->crc, into, count);
        load->done += count;
    }
    return fill;
}

enum fill load_advance(struct upload *upload, struct load *load)
{
    struct transfer *transfer = upload->transfer;
    if (load->finished)
        return FILL_DONE;
    enum fill fill = FILL_DONE;
    // The last bytes end a turn, so that the program's progress callback sees them before the server does.
    if (load->done < load->length)
        fill = load->in_place ? pass_over(upload, load) : copy_in(upload, load);
    else if (load->offset + load->length == transfer->original.length && !load->in_place && !transfer->original.buffer)
        fill = source_finish(&upload->source);
    if (transfer->original.buffer)
        transfer->loaded = MAX(transfer->loaded, load->offset + load->done);
    load->finished = fill == FILL_DONE;
    return fill;
}

void load_describe(const struct upload *upload, const struct load *load, struct piece *piece)
{
    piece->transfer = upload->transfer;
    piece->region = load->region;
    piece->at = load->in_place ? load->offset : 0;
    piece->length = load->length;
    piece->in_buffer = load->in_place && load->region != upload->copy;
    piece->checksum_header = load->wants_crc ? crc_names(upload->body.crc)->header : NULL;
    if (load->wants_crc)
        checksum_from_crc(upload->body.crc, load->crc, piece->checksum);
}
