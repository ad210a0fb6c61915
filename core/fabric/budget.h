// Counts registered bytes against S3SHUNT_MEMORY and against what the memlock limit has been seen to allow.
#pragma once

#include "core/base/reason.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How many more bytes a limit allows; negative when it is exceeded.
struct room {
    int64_t bytes;
    enum reason limit;
};

struct room budget_room(void);
bool budget_charge(size_t size);
void budget_refund(size_t size);

// Whether this is how the kernel says that the memlock limit is reached.
bool budget_is_memlock_error(int error);
// The kernel would not register bytes that are still charged. For a while, the budget stays below that total.
void budget_refused(void);
// How often that has happened.
unsigned budget_refusals(void);
void budget_warn_memlock(void);
