#include "tests/softnic/verbs/verbs.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PKEYS = 16, LOOPBACK_IFINDEX = 1 };

bool nic_is_infiniband(int device)
{
    return nic_knob_is(device, "link", "infiniband");
}

static uint16_t lid_of(int device)
{
    return nic_is_infiniband(device) ? (uint16_t)(device + 1) : 0;
}

void nic_gids(int device, struct gid_table *table)
{
    bool infiniband = nic_is_infiniband(device);
    int n = device + 1;
    struct knob knob;
    if (!nic_knob(device, "gids", &knob)) {
        if (infiniband)
            snprintf(knob.text, sizeof knob.text, "fe80::%d", n);
        else
            snprintf(knob.text, sizeof knob.text, "fe80::%d/v1 fe80::%d 127.0.0.%d/v1 127.0.0.%d", n, n, n, n);
    }
    nic_parse_gids(&knob, infiniband, table);
}

static int read_pkeys(int device, uint16_t pkeys[MAX_PKEYS])
{
    struct knob knob;
    if (!nic_knob(device, "pkeys", &knob))
        snprintf(knob.text, sizeof knob.text, "0xffff");
    int count = 0;
    char *rest;
    for (char *word = strtok_r(knob.text, KNOB_SEPARATORS, &rest); word && count < MAX_PKEYS;
         word = strtok_r(NULL, KNOB_SEPARATORS, &rest))
        pkeys[count++] = (uint16_t)strtoul(word, NULL, 0);
    return count;
}

int nic_pkey_count(int device)
{
    uint16_t pkeys[MAX_PKEYS];
    return read_pkeys(device, pkeys);
}

void nic_place(struct target *target, int device)
{
    struct knob knob;
    target->device = (uint8_t)device;
    target->lid = lid_of(device);
    target->port_down = nic_knob_variable(device, "port", &knob) && strcasecmp(knob.text, "down") == 0;
    target->unreachable = nic_knob_variable(device, "reachable", &knob) && strcasecmp(knob.text, "off") == 0;
}

// The device's number, or -1 after failing the call.
static int device_with_port(struct call *call, struct ibv_context *context, uint32_t port)
{
    bool sound = nic_owns(call, context, KIND_CONTEXT) && nic_rule(call, port == THE_PORT, "no such port");
    return sound ? nic_device_index(context->device) : -1;
}

// This entry point fills only the fields that the oldest callers know: those before `flags`.
int(ibv_query_port)(struct ibv_context *context, uint8_t port, struct _compat_ibv_port_attr *result)
{
    enum { PHYSICAL_DISABLED = 3, PHYSICAL_LINK_UP = 5, WIDTH_4X = 2, SPEED_EDR = 32 };
    CALL;
    int device = device_with_port(&call, context, port);
    if (device < 0)
        return call.error;
    struct gid_table gids;
    nic_gids(device, &gids);
    bool down = nic_knob_is(device, "port", "down");
    uint16_t lid = lid_of(device);
    struct ibv_port_attr attr = {
        .state = down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
        .max_mtu = IBV_MTU_4096,
        .active_mtu = IBV_MTU_4096,
        .gid_tbl_len = gids.length,
        .max_msg_sz = 1U << 30,
        .pkey_tbl_len = (uint16_t)nic_pkey_count(device),
        .lid = lid,
        .active_width = WIDTH_4X,
        .active_speed = SPEED_EDR,
        .phys_state = down ? PHYSICAL_DISABLED : PHYSICAL_LINK_UP,
        .link_layer = lid ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
    };
    memcpy(result, &attr, offsetof(struct ibv_port_attr, flags));
    return 0;
}

static struct ibv_gid_entry describe_gid(const struct gid_table *table, uint32_t index)
{
    enum gid_kind kind = table->entries[index].kind;
    struct ibv_gid_entry entry = {.gid_index = index, .port_num = THE_PORT, .gid_type = IBV_GID_TYPE_IB};
    memcpy(&entry.gid, &table->entries[index].gid, sizeof entry.gid);
    if (kind != GID_INFINIBAND) {
        entry.gid_type = kind == GID_ROCE_V1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
        entry.ndev_ifindex = LOOPBACK_IFINDEX;
    }
    return entry;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index, struct ibv_gid_entry *entry,
                      uint32_t flags, size_t entry_size)
{
    CALL_NAMED("ibv_query_gid_ex");
    int device = device_with_port(&call, context, port);
    if (!nic_rule(&call, !flags && entry_size == sizeof *entry, "flags must be 0, and the entry of the header's size"))
        return call.error;
    struct gid_table table;
    nic_gids(device, &table);
    if (nic_need(&call, index < (uint32_t)table.length && table.entries[index].kind != GID_UNREADABLE, EINVAL) &&
        nic_need(&call, table.entries[index].kind != GID_EMPTY, ENODATA))
        *entry = describe_gid(&table, index);
    return call.error;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries, size_t most, uint32_t flags,
                             size_t entry_size)
{
    CALL_NAMED("ibv_query_gid_table");
    int device = device_with_port(&call, context, THE_PORT);
    if (!nic_rule(&call, !flags && entry_size == sizeof *entries, "flags must be 0, and entries of the header's size"))
        return -call.error;
    struct gid_table table;
    nic_gids(device, &table);
    size_t count = 0;
    for (int i = 0; i < table.length; i++) {
        if (table.entries[i].kind == GID_EMPTY || table.entries[i].kind == GID_UNREADABLE)
            continue;
        if (!nic_need(&call, count < most, EINVAL))
            return -call.error;
        entries[count++] = describe_gid(&table, (uint32_t)i);
    }
    return (ssize_t)count;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
    CALL;
    int device = device_with_port(&call, context, port);
    uint16_t pkeys[MAX_PKEYS] = {0};
    if (device < 0 || !nic_need(&call, index >= 0 && index < read_pkeys(device, pkeys), EINVAL))
        return -1;
    *pkey = htobe16(pkeys[index]);
    return 0;
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port, __be16 pkey)
{
    CALL;
    int device = device_with_port(&call, context, port);
    uint16_t pkeys[MAX_PKEYS];
    int count = device < 0 ? 0 : read_pkeys(device, pkeys);
    for (int i = 0; i < count; i++)
        if (pkeys[i] == be16toh(pkey))
            return i;
    nic_need(&call, false, ENOENT);
    return -1;
}
