#include "core/buffer/memory.h"

#include <stdarg.h>
#include <stdio.h>

bool memory_fail(struct memory *memory, const char *format, ...)
{
    if (memory->error[0])
        return false;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(memory->error, sizeof memory->error, format, arguments);
    va_end(arguments);
    return false;
}
