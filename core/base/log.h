// Messages on standard error. Never pass a secret, a signature, a token, a memory key or a memory address.
#pragma once

#include "core/base/settings.h"

// Keeps errno. At the default level, each distinct warning appears once.
void log_message(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

// One write(2) that raises no signal in the program, whatever the descriptor leads to. False, with errno, if it failed.
bool write_quietly(int descriptor, const char *bytes, size_t length);
