#include "core/base/intern.h"

#include "core/base/process.h"

#include <uthash.h>

enum { MOST_KEPT = 4096 };

struct entry {
    UT_hash_handle hh;
    uint64_t number;
    char bytes[];
};

static struct entry *entries;
static uint64_t last_number;

static void remember(const struct text *text, uint64_t number)
{
    if (HASH_COUNT(entries) == MOST_KEPT) {
        struct entry *oldest = entries;
        HASH_DEL(entries, oldest);
        free(oldest);
    }
    struct entry *entry = malloc(sizeof *entry + text->length);
    if (!entry)
        return;
    entry->number = number;
    memcpy(entry->bytes, text_string(text), text->length);
    HASH_ADD_KEYPTR(hh, entries, entry->bytes, (unsigned)text->length, entry);
    if (!entry->hh.tbl)
        free(entry);
}

uint64_t intern(const struct text *text)
{
    struct entry *entry = NULL;
    lock_take(LOCK_ENDPOINTS);
    if (!text->failed)
        HASH_FIND(hh, entries, text_string(text), (unsigned)text->length, entry);
    uint64_t number = entry ? entry->number : ++last_number;
    if (!entry && !text->failed)
        remember(text, number);
    lock_drop(LOCK_ENDPOINTS);
    return number;
}
