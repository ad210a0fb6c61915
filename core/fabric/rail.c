#include "core/fabric/rail.h"

#include "core/fabric/listener.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_GID_TABLE = 256 }; // an address handle has one byte for the index

static void add_gid(const struct rail *rail, struct port *port, uint32_t index)
{
    struct ibv_gid_entry entry = {0};
    if (verbs_load()->_ibv_query_gid_ex(rail->context, (uint32_t)rail->setting.port, index, &entry, 0, sizeof entry))
        return;
    struct gid gid = {.index = index, .type = entry.gid_type};
    memcpy(&gid.bytes, entry.gid.raw, sizeof gid.bytes);
    if (IN6_IS_ADDR_UNSPECIFIED(&gid.bytes))
        return;
    if (gid.type == IBV_GID_TYPE_IB) {
        // InfiniBand or iWARP, whose GIDs are no IP addresses.
        if (!address_of_interface(entry.ndev_ifindex, &gid.bytes, &gid.address))
            gid.address = in6addr_any;
    } else if (address_is_routable(&gid.bytes)) {
        gid.address = gid.bytes;
    }
    bool roce_v2 = gid.type == IBV_GID_TYPE_ROCE_V2 && address_is_routable(&gid.bytes);
    if (roce_v2 || gid.type == IBV_GID_TYPE_IB || rail->setting.gid_index >= 0)
        port->gids[port->gid_count++] = gid;
}

static void read_gids(const struct rail *rail, struct port *port, int table_length)
{
    if (rail->setting.gid_index >= 0 || port->infiniband) {
        add_gid(rail, port, rail->setting.gid_index >= 0 ? (uint32_t)rail->setting.gid_index : 0);
        return;
    }
    // Tables have holes, in containers above all, so no entry ends the search.
    for (int index = 0; index < table_length && index < LONGEST_GID_TABLE && port->gid_count < MAX_GIDS; index++)
        add_gid(rail, port, (uint32_t)index);
}

void rail_read_port(const struct rail *rail, struct port *port)
{
    memset(port, 0, sizeof *port);
    struct ibv_port_attr attributes = {0};
    int error = verbs_load()->ibv_query_port(rail->context, (uint8_t)rail->setting.port,
                                             (struct _compat_ibv_port_attr *)&attributes);
    if (error) {
        port->lost = rail->port.state != IBV_PORT_NOP && (error == EIO || error == ENODEV);
        port->unusable = "the port cannot be queried";
        return;
    }
    port->state = attributes.state;
    port->mtu = attributes.active_mtu;
    port->infiniband = attributes.link_layer != IBV_LINK_LAYER_ETHERNET;
    port->lid = port->infiniband ? attributes.lid : 0;
    if (port->state != IBV_PORT_ACTIVE) {
        port->unusable = "the port is not active";
        return;
    }
    read_gids(rail, port, attributes.gid_tbl_len);
    if (port->gid_count == 0)
        port->unusable = rail->setting.gid_index >= 0 ? "the GID index in S3SHUNT_DEVICES names an empty entry"
                                                      : "it has no RoCE v2 GID beyond the link-local one";
}

const struct gid *rail_best_gid(const struct rail *rail, const struct route *route)
{
    const struct gid *best = NULL;
    int best_rank = -1;
    for (const struct gid *gid = rail->port.gids; gid < rail->port.gids + rail->port.gid_count; gid++) {
        int rank = 2 * (int)route_affinity(route, &gid->address) + IN6_IS_ADDR_V4MAPPED(&gid->address);
        if (rank > best_rank) {
            best = gid;
            best_rank = rank;
        }
    }
    return best;
}

bool rail_has_dc(struct rail *rail)
{
    if (rail->dc == DC_UNKNOWN) {
        const struct mlx5 *mlx5 = mlx5_load();
        rail->dc = mlx5 && mlx5->mlx5dv_is_supported(rail->context->device) ? DC_YES : DC_NO;
    }
    return rail->dc == DC_YES;
}

bool rail_has_rc(const struct rail *rail, const struct gid *gid)
{
    ip_address wanted;
    uint16_t port;
    listener_setting(&wanted, &port);
    if (IN6_IS_ADDR_UNSPECIFIED(&wanted))
        return !IN6_IS_ADDR_UNSPECIFIED(&gid->address);
    // Only RoCE lists its addresses. Elsewhere, binding tells whether this one belongs to the device.
    bool possible = gid->type == IBV_GID_TYPE_IB;
    for (size_t i = 0; i < rail->port.gid_count; i++)
        possible |= IN6_ARE_ADDR_EQUAL(&rail->port.gids[i].address, &wanted);
    return possible;
}

int rail_numa_node(const struct ibv_device *device)
{
    char path[sizeof device->ibdev_path + sizeof "/device/numa_node"], line[16];
    snprintf(path, sizeof path, "%s/device/numa_node", device->ibdev_path);
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    int node = fgets(line, sizeof line, file) ? atoi(line) : -1;
    fclose(file);
    return node;
}
