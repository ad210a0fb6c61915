// Messages on standard error. Never pass a secret, a signature, a token, a memory key or a memory address.
#pragma once

#include "core/base/settings.h"

// Keeps errno. At the default level, each distinct warning appears once.
void log_message(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
