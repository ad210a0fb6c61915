// How near the process is to the memory limit of its cgroup, v1 or v2, or of one above it.
#pragma once

#include <stdint.h>

#define CGROUP_UNLIMITED (INT64_MAX / 2)

// The bytes that can yet be used, counting page cache as free. Exact only where that is less than `enough`.
// `process` is the process's folder in /proc.
int64_t cgroup_headroom(const char *process, int64_t enough);
