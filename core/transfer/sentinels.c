#include "core/transfer/sentinels.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

enum { BATCH = 128 };

// The marks before the last word, which they never overlap.
static size_t count_of(const struct sentinels *sentinels)
{
    size_t before_tail = sentinels->length - SENTINEL_SIZE;
    return before_tail < SENTINEL_SIZE ? 0 : (before_tail - SENTINEL_SIZE) / SENTINEL_STRIDE + 1;
}

static uint64_t mark(const struct sentinels *sentinels, size_t index)
{
    return sentinels->seed + index * 0x9e3779b97f4a7c15;
}

static bool move_words(struct sentinels *sentinels, size_t at, size_t count, uint64_t *words, bool write)
{
    if (count == 0)
        return true;
    if (sentinels->buffer) {
        uint64_t offset = sentinels->offset + at;
        return write ? buffer_scatter(sentinels->buffer, offset, SENTINEL_STRIDE, count, words)
                     : buffer_gather(sentinels->buffer, offset, SENTINEL_STRIDE, count, words);
    }
    for (size_t i = 0; i < count; i++) {
        char *place = sentinels->data + at + i * SENTINEL_STRIDE;
        memcpy(write ? place : (char *)&words[i], write ? (char *)&words[i] : place, SENTINEL_SIZE);
    }
    return true;
}

static bool move_tail(struct sentinels *sentinels, uint64_t *word, bool write)
{
    return move_words(sentinels, sentinels->length - SENTINEL_SIZE, 1, word, write);
}

static bool move_saved(struct sentinels *sentinels, bool write)
{
    size_t count = count_of(sentinels);
    return move_words(sentinels, 0, count, sentinels->saved, write) &&
           move_tail(sentinels, &sentinels->saved[count], write);
}

// A system call for each window would show in the profile, so each thread draws a batch.
static bool draw(uint64_t *value)
{
    static __thread uint64_t drawn[16];
    static __thread size_t left;
    if (left == 0 && getrandom(drawn, sizeof drawn, 0) == sizeof drawn)
        left = sizeof drawn / sizeof *drawn;
    if (left == 0)
        return false;
    *value = drawn[--left];
    return true;
}

bool sentinels_place(struct sentinels *sentinels)
{
    size_t count = count_of(sentinels);
    if (sentinels->length < SENTINEL_SIZE || !draw(&sentinels->seed))
        return false;
    if (sentinels->buffer && !sentinels->saved) {
        sentinels->saved = calloc(count + 1, SENTINEL_SIZE);
        if (!sentinels->saved || !move_saved(sentinels, false)) {
            sentinels_clear(sentinels, false);
            return false;
        }
    }
    for (size_t first = 0; first < count; first += BATCH) {
        uint64_t words[BATCH];
        size_t batch = MIN(BATCH, count - first);
        for (size_t i = 0; i < batch; i++)
            words[i] = mark(sentinels, first + i);
        if (!move_words(sentinels, first * SENTINEL_STRIDE, batch, words, true))
            return false;
    }
    sentinels->tail = mark(sentinels, count);
    return move_tail(sentinels, &sentinels->tail, true);
}

bool sentinels_place_tail(struct sentinels *sentinels)
{
    if (!move_tail(sentinels, &sentinels->tail, false))
        return false;
    sentinels->tail = ~sentinels->tail;
    return move_tail(sentinels, &sentinels->tail, true);
}

enum delivery sentinels_check(struct sentinels *sentinels)
{
    size_t count = count_of(sentinels);
    for (size_t first = 0; first < count; first += BATCH) {
        uint64_t words[BATCH];
        size_t batch = MIN(BATCH, count - first);
        if (!move_words(sentinels, first * SENTINEL_STRIDE, batch, words, false))
            return DELIVERY_MISSING;
        for (size_t i = 0; i < batch; i++)
            if (words[i] == mark(sentinels, first + i))
                return DELIVERY_MISSING;
    }
    uint64_t tail;
    if (!move_tail(sentinels, &tail, false) || tail == sentinels->tail)
        return DELIVERY_MISSING;
    size_t last = SENTINEL_SIZE - 1;
    return ((char *)&tail)[last] == ((char *)&sentinels->tail)[last] ? DELIVERY_DOUBTFUL : DELIVERY_WHOLE;
}

void sentinels_clear(struct sentinels *sentinels, bool restore)
{
    if (restore && sentinels->saved)
        move_saved(sentinels, true);
    free(sentinels->saved);
    sentinels->saved = NULL;
}
