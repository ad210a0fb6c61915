// Numbers that stand for strings. Different strings never share one, and none is 0.
#pragma once

#include "core/base/text.h"

#include <stdint.h>

// A string may get a new number after many others have passed, or when memory runs out.
uint64_t intern(const struct text *text);
