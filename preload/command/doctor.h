// doctor's checks. Each adds findings.
#pragma once

#include "core/base/settings_reading.h"

// Settings and credentials. `needs_endpoint`: having none is a failure.
void check_configuration(const struct settings_reading *reading, bool needs_endpoint);
// Libraries, devices, limits and the GPU.
void check_host(const struct settings *settings);
// A program, a library, or a Python environment's interpreter or folder.
void check_program(char *name);
// Moves bytes to or from a bucket or an object.
void check_server(const char *url, const struct settings *settings);
