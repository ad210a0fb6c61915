// The knobs that README.md lists. They need a world.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

enum { ANY_DEVICE = -1, MAX_GIDS = 64 };
#define KNOB_SEPARATORS " \t\r\n,"

struct knob {
    char text[2048];
};

// Each returns false if the knob is not set there.
bool nic_knob_file(int device, const char *name, struct knob *knob);
bool nic_knob_variable(int device, const char *name, struct knob *knob);
bool nic_knob(int device, const char *name, struct knob *knob);

bool nic_knob_is(int device, const char *name, const char *value);
long nic_knob_number(int device, const char *name, long fallback);

enum gid_kind { GID_EMPTY, GID_UNREADABLE, GID_INFINIBAND, GID_ROCE_V1, GID_ROCE_V2 };

struct gid_table {
    int length;
    struct gid_entry {
        struct in6_addr gid;
        enum gid_kind kind;
    } entries[MAX_GIDS];
};

void nic_parse_gids(struct knob *knob, bool infiniband, struct gid_table *table);
