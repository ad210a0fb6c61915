// Standing between a program and whoever started us, as if we were not there.
#pragma once

#include <stdbool.h>

// Forks. Returns true in the child. In the parent it passes signals on until the child has ended, and then returns
// false with its wait status, or with -1 if there could be no child.
bool supervise(int *status);
// Ends this process the way that one ended.
_Noreturn void end_like(int status);
