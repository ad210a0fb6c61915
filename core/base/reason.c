#include "core/base/reason.h"

#define REASON_ROW(constant, name, cause, remedy) {name, cause, remedy},

const struct reason_text *reason_text(enum reason reason)
{
    static const struct reason_text table[] = {REASONS(REASON_ROW)};
    return &table[reason];
}
