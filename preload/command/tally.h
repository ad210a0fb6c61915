// Sums of report lines: by endpoint and operation, and by the reason that bytes stayed on HTTP.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/base/reason.h"

struct tally;

struct tally *tally_new(void);
void tally_free(struct tally *tally);
// Lines that are not a report's are counted and skipped.
void tally_read(struct tally *tally, FILE *lines);

uint64_t tally_transfers(const struct tally *tally);
uint64_t tally_skipped(const struct tally *tally);
bool tally_saw_libcurl(const struct tally *tally);

json_t *tally_json(const struct tally *tally);
void tally_print(const struct tally *tally, FILE *stream);

// REASON_COUNT if this version has no reason of that name.
enum reason reason_named(const char *name);
