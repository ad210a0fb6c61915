#include "core/fabric/rails.h"

#include <stdio.h>
#include <string.h>

static const char *state_name(enum ibv_port_state state)
{
    switch (state) {
    case IBV_PORT_DOWN:
        return "down";
    case IBV_PORT_INIT:
        return "initializing";
    case IBV_PORT_ARMED:
        return "armed";
    case IBV_PORT_ACTIVE:
        return "active";
    default:
        return "unknown";
    }
}

static struct port_description describe_unusable(const char *device, const char *why)
{
    struct port_description port = {
        .state = "unknown", .link_layer = "unknown", .gid_index = -1, .gid_type = "", .numa_node = -1, .unusable = why};
    snprintf(port.device, sizeof port.device, "%.63s", device);
    return port;
}

static struct port_description describe_rail(struct rail *rail, const struct route *route)
{
    struct port_description port = describe_unusable(rail->setting.name, rail->port.unusable);
    port.port = rail->setting.port;
    port.state = state_name(rail->port.state);
    port.link_layer = rail->port.infiniband ? "InfiniBand" : "Ethernet";
    port.mtu = rail->port.mtu ? 128 << rail->port.mtu : 0;
    port.numa_node = rail->numa_node;
    port.dc = rail_has_dc(rail);
    const struct gid *gid = rail_best_gid(rail, route);
    if (!gid)
        return port;
    port.gid_index = (int)gid->index;
    port.gid_type = gid->type == IBV_GID_TYPE_ROCE_V2   ? "RoCE v2"
                    : gid->type == IBV_GID_TYPE_ROCE_V1 ? "RoCE v1"
                                                        : "InfiniBand";
    address_format(&gid->bytes, port.gid);
    port.rc = rail_has_rc(rail, gid);
    port.routed = route_affinity(route, &gid->address) >= AFFINITY_SUBNET;
    if (!port.dc && !port.rc)
        port.unusable = "it has neither DC nor an address to listen on";
    return port;
}

static bool is_described(const struct device_setting *setting, const struct port_description *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(ports[i].device, setting->name) == 0 &&
            (setting->port < 0 || ports[i].port == 0 || ports[i].port == setting->port))
            return true;
    return false;
}

size_t fabric_describe(const char *host, struct port_description *ports, size_t capacity)
{
    if (!rails_refresh())
        return 0;
    mlx5_load();
    ip_address address;
    bool located = host && (address_parse(host, &address) || address_resolve(host, &address));
    struct route route = located ? route_find(&address) : (struct route){0};

    size_t count = 0;
    const struct rails *rails = rails_lock();
    for (size_t i = 0; i < rails->count && count < capacity; i++)
        ports[count++] = describe_rail(rails->all[i], &route);
    for (size_t i = 0; i < rails->unopened_count && count < capacity; i++)
        ports[count++] = describe_unusable(rails->unopened[i], "it cannot be opened; check /dev/infiniband");
    rails_unlock();

    const struct settings *settings = settings_get();
    for (size_t i = 0; i < settings->device_count && count < capacity; i++) {
        const struct device_setting *named = &settings->devices[i];
        if (!is_described(named, ports, count))
            ports[count++] = describe_unusable(named->name, "S3SHUNT_DEVICES names a device or port that is not there");
    }
    return count;
}
