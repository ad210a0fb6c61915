#include "preload/command/tally.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/setting_values.h"
#include "preload/command/output.h"

enum { LONGEST_LINE = 128 * 1024, MOST_ROWS = 1000, MOST_DETAILS = 3, LONGEST_NAME = 200 };

// For an endpoint, `name` and `op` tell rows apart. For a reason, `bytes` are those that stayed on HTTP.
struct row {
    char name[LONGEST_NAME], op[8];
    uint64_t transfers, bytes, rdma_bytes;
    char details[MOST_DETAILS][LONGEST_NAME];
};

// Largest first, once a file has been read.
struct rows {
    struct row row[MOST_ROWS];
    size_t count;
};

struct tally {
    struct row total;
    struct rows endpoints, reasons;
    uint64_t skipped;
    bool saw_libcurl;
};

enum reason reason_named(const char *name)
{
    enum reason reason = REASON_NONE;
    while (reason < REASON_COUNT && strcmp(reason_text(reason)->name, name) != 0)
        reason++;
    return reason;
}

struct tally *tally_new(void)
{
    struct tally *tally = calloc(1, sizeof *tally);
    if (!tally) {
        complain("out of memory");
        exit(EXIT_FAILURE);
    }
    return tally;
}

void tally_free(struct tally *tally)
{
    free(tally);
}

// Cuts between characters, so that the copy is still UTF-8.
static void copy_name(char *into, size_t size, const char *name)
{
    size_t length = strnlen(name, size - 1);
    while (length > 0 && (name[length] & 0xc0) == 0x80)
        length--;
    memcpy(into, name, length);
    into[length] = '\0';
}

static struct row *find_row(struct rows *rows, const char *name, const char *op)
{
    struct row wanted = {0};
    copy_name(wanted.name, sizeof wanted.name, name);
    copy_name(wanted.op, sizeof wanted.op, op);
    for (struct row *row = rows->row; row < rows->row + rows->count; row++)
        if (strcmp(row->name, wanted.name) == 0 && strcmp(row->op, wanted.op) == 0)
            return row;
    if (rows->count >= MOST_ROWS - 1 && (*op || strcmp(name, "(others)") != 0))
        return find_row(rows, "(others)", "");
    rows->row[rows->count] = wanted;
    return &rows->row[rows->count++];
}

static void add(struct row *row, uint64_t bytes, uint64_t rdma_bytes)
{
    row->transfers++;
    row->bytes = MIN(row->bytes + bytes, INT64_MAX);
    row->rdma_bytes = MIN(row->rdma_bytes + rdma_bytes, INT64_MAX);
}

static void add_detail(struct row *row, const char *detail)
{
    char cut[LONGEST_NAME];
    copy_name(cut, sizeof cut, detail);
    for (size_t index = 0; index < MOST_DETAILS && strcmp(row->details[index], cut) != 0; index++)
        if (!row->details[index][0]) {
            memcpy(row->details[index], cut, strlen(cut) + 1);
            return;
        }
}

static bool add_line(struct tally *tally, json_t *line)
{
    if (json_is_true(json_object_get(line, "libcurl")))
        return tally->saw_libcurl = true;
    const char *op, *reason, *endpoint = "(unknown)", *detail = "";
    json_int_t bytes, rdma_bytes;
    if (json_unpack(line, "{ss sI sI ss s?s s?s}", "op", &op, "bytes", &bytes, "rdma_bytes", &rdma_bytes, "reason",
                    &reason, "endpoint", &endpoint, "detail", &detail) != 0 ||
        bytes < 0 || rdma_bytes < 0)
        return false;
    rdma_bytes = MIN(rdma_bytes, bytes);
    add(&tally->total, (uint64_t)bytes, (uint64_t)rdma_bytes);
    add(find_row(&tally->endpoints, endpoint, op), (uint64_t)bytes, (uint64_t)rdma_bytes);
    if (reason_named(reason) != REASON_NONE) {
        struct row *row = find_row(&tally->reasons, reason, "");
        add(row, (uint64_t)(bytes - rdma_bytes), 0);
        add_detail(row, detail);
    }
    return true;
}

// Returns the line's whole length, of which only what fits was kept, or -1 at the end.
static ssize_t read_line(FILE *lines, char line[LONGEST_LINE])
{
    ssize_t length = 0;
    int byte;
    for (; (byte = getc_unlocked(lines)) != EOF && byte != '\n'; length++)
        if (length < LONGEST_LINE - 1)
            line[length] = (char)byte;
    line[MIN(length, LONGEST_LINE - 1)] = '\0';
    return byte == EOF && length == 0 ? -1 : length;
}

static int larger_first(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return strcmp(a->name, b->name) ? strcmp(a->name, b->name) : strcmp(a->op, b->op);
}

void tally_read(struct tally *tally, FILE *lines)
{
    static char line[LONGEST_LINE];
    for (ssize_t length; (length = read_line(lines, line)) >= 0;) {
        const char *start = line + strspn(line, " \t\r\xef\xbb\xbf");
        if (start == line + length)
            continue;
        json_t *parsed = length < LONGEST_LINE ? json_loads(start, 0, NULL) : NULL;
        tally->skipped += !parsed || !add_line(tally, parsed);
        json_decref(parsed);
    }
    qsort(tally->endpoints.row, tally->endpoints.count, sizeof(struct row), larger_first);
    qsort(tally->reasons.row, tally->reasons.count, sizeof(struct row), larger_first);
}

uint64_t tally_transfers(const struct tally *tally)
{
    return tally->total.transfers;
}

uint64_t tally_skipped(const struct tally *tally)
{
    return tally->skipped;
}

bool tally_saw_libcurl(const struct tally *tally)
{
    return tally->saw_libcurl;
}

static const struct reason_text *explain(const struct row *row)
{
    static const struct reason_text unknown = {"", "This version of s3shunt does not know the reason.",
                                               "Use the version that wrote the report."};
    enum reason reason = reason_named(row->name);
    return reason == REASON_COUNT ? &unknown : reason_text(reason);
}

static json_t *sums_json(const struct row *row)
{
    return json_pack("{sI sI sI}", "transfers", (json_int_t)row->transfers, "bytes", (json_int_t)row->bytes,
                     "rdma_bytes", (json_int_t)row->rdma_bytes);
}

static json_t *reason_json(const struct row *row)
{
    json_t *details = json_array();
    for (size_t index = 0; index < MOST_DETAILS && row->details[index][0]; index++)
        json_array_append_new(details, json_string(row->details[index]));
    return json_pack("{ss sI sI ss ss so}", "reason", row->name, "transfers", (json_int_t)row->transfers, "http_bytes",
                     (json_int_t)row->bytes, "cause", explain(row)->cause, "remedy", explain(row)->remedy, "details",
                     details);
}

json_t *tally_json(const struct tally *tally)
{
    json_t *whole = sums_json(&tally->total), *endpoints = json_array(), *reasons = json_array();
    for (size_t index = 0; index < tally->endpoints.count; index++) {
        const struct row *row = &tally->endpoints.row[index];
        json_t *entry = json_pack("{ss ss}", "endpoint", row->name, "op", row->op);
        json_object_update_new(entry, sums_json(row));
        json_array_append_new(endpoints, entry);
    }
    for (size_t index = 0; index < tally->reasons.count; index++)
        json_array_append_new(reasons, reason_json(&tally->reasons.row[index]));
    json_object_update_new(whole, json_pack("{so so sI}", "endpoints", endpoints, "reasons", reasons, "skipped_lines",
                                            (json_int_t)tally->skipped));
    return whole;
}

// Rounded down, so that 100% means every byte.
static double percent(const struct row *row)
{
    return row->bytes ? (double)(uint64_t)(1000 * (long double)row->rdma_bytes / row->bytes) / 10 : 0;
}

static const char *transfers_word(const struct row *row)
{
    return row->transfers == 1 ? "transfer" : "transfers";
}

static void print_endpoints(const struct rows *rows, FILE *stream)
{
    int width = (int)strlen("ENDPOINT");
    for (size_t index = 0; index < rows->count; index++)
        width = MAX(width, (int)strlen(rows->row[index].name));
    fprintf(stream, "\n%-*s  OP   TRANSFERS       BYTES     BY RDMA   SHARE\n", width, "ENDPOINT");
    for (const struct row *row = rows->row; row < rows->row + rows->count; row++)
        print_line(stream, "%-*s  %-3s  %9" PRIu64 "  %10s  %10s  %5.1f%%", width, row->name, row->op, row->transfers,
                   size_text(row->bytes).text, size_text(row->rdma_bytes).text, percent(row));
}

static void print_reason(const struct row *row, FILE *stream)
{
    fputc('\n', stream);
    print_line(stream, "%s: %s over HTTP, in %" PRIu64 " %s", row->name, size_text(row->bytes).text, row->transfers,
               transfers_word(row));
    print_line(stream, "    %s", explain(row)->cause);
    for (size_t index = 0; index < MOST_DETAILS && row->details[index][0]; index++)
        print_line(stream, "    Detail: %s", row->details[index]);
    print_line(stream, "    Fix: %s", explain(row)->remedy);
}

void tally_print(const struct tally *tally, FILE *stream)
{
    const struct row *total = &tally->total;
    print_line(stream, "s3shunt: %s of %s (%.1f%%) went by RDMA, in %" PRIu64 " %s", size_text(total->rdma_bytes).text,
               size_text(total->bytes).text, percent(total), total->transfers, transfers_word(total));
    print_endpoints(&tally->endpoints, stream);
    for (size_t index = 0; index < tally->reasons.count; index++)
        print_reason(&tally->reasons.row[index], stream);
}
