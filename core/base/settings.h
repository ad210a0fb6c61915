// The S3SHUNT_* variables, read once from one typed table.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mode { MODE_AUTO, MODE_OFF, MODE_REQUIRE };
enum log_level { LOG_OFF, LOG_ERROR, LOG_WARNING, LOG_INFO, LOG_DEBUG };
enum scheme { SCHEME_ANY, SCHEME_HTTP, SCHEME_HTTPS };
enum dialect_id { DIALECT_AUTO, DIALECT_CUOBJ, DIALECT_CUOBJ_SUFFIX, DIALECT_DELL, DIALECT_RC, DIALECT_COUNT };

struct endpoint_setting {
    const char *host; // lower case; an IPv6 address keeps its brackets
    size_t host_length;
    uint16_t port; // 0: the default port of the request's scheme
    enum scheme scheme;
    enum dialect_id dialect;
    bool trusted, cleartext;
};

// -1 stands for a number that was not given.
struct device_setting {
    const char *name;
    int port, gid_index, traffic_class, service_level, partition_key;
};

struct settings {
    bool broken; // a value could not be read: everything stays on HTTP
    enum mode mode;
    enum log_level log_level;
    const struct endpoint_setting *endpoints;
    size_t endpoint_count;
    const struct device_setting *devices; // none: all that are active
    size_t device_count;
    uint64_t min_size, memory, split_above;
    uint64_t window; // largest GET window
    uint64_t depth;  // most windows or parts in flight for one transfer
    uint64_t chunk;  // most bytes given to one call of the write callback
    uint64_t dc_key;
    const char *listen; // the rc listener's address, with an optional port; NULL: each rail's own, on a free port
    const char *credentials_file, *report, *summary_file; // NULL if unset
};

const struct settings *settings_get(void);
const char *dialect_name(enum dialect_id dialect);
