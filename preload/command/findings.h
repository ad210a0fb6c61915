// What doctor has found, printed as it comes or kept for JSON.
#pragma once

#include <stdbool.h>

#include "core/base/reason.h"

enum grade { GRADE_OK, GRADE_NOTE, GRADE_WARNING, GRADE_FAILURE };

void findings_begin(bool as_json);
// `remedy` may be NULL.
void finding(enum grade grade, const char *check, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
// A failure that a report would name by this reason. A NULL `remedy` stands for the reason's own.
void finding_reason(enum reason reason, const char *check, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
// Notes that bytes went by RDMA, and in which dialect.
void findings_set_dialect(const char *dialect);
// Prints the conclusion. False if anything failed.
bool findings_end(void);
