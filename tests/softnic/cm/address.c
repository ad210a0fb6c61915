// Binding an id to a device's address, and listening there.
#include "tests/softnic/cm/cm.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FIRST_PORT = 32768, PORTS = 28000 };

bool cm_split_address(const struct sockaddr *address, struct target *place)
{
    if (address && address->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
        place->gid = (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), v4->sin_addr.s_addr}};
        place->port = ntohs(v4->sin_port);
        return true;
    }
    if (!address || address->sa_family != AF_INET6)
        return false;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)address;
    place->gid = v6->sin6_addr;
    place->port = ntohs(v6->sin6_port);
    return true;
}

void cm_store_address(struct sockaddr_storage *to, const struct sockaddr *from)
{
    memcpy(to, from, from->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6));
}

socklen_t cm_socket_name(const struct target *place, struct sockaddr_un *name)
{
    char text[INET6_ADDRSTRLEN];
    inet_ntop(AF_INET6, &place->gid, text, sizeof text);
    *name = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(name->sun_path + 1, sizeof name->sun_path - 1, "softnic/%lx/%s/%u", nic_world_id(), text, place->port);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool has_address(int device, struct target *place)
{
    place->gid_index = -1;
    if (nic_is_infiniband(device)) // IPoIB
        return IN6_IS_ADDR_V4MAPPED(&place->gid) &&
               ntohl(place->gid.s6_addr32[3]) == INADDR_LOOPBACK + (unsigned)device;
    struct gid_table table;
    nic_gids(device, &table);
    for (int i = 0; i < table.length; i++)
        if (table.entries[i].kind == GID_ROCE_V2 && IN6_ARE_ADDR_EQUAL(&table.entries[i].gid, &place->gid))
            place->gid_index = (int16_t)i;
    return place->gid_index >= 0;
}

static int find_device(struct target *place)
{
    for (int device = 0, count = nic_device_count(); device < count; device++)
        if (has_address(device, place))
            return device;
    return -1;
}

static bool bind_port(int socket, const struct target *place)
{
    struct sockaddr_un name;
    socklen_t length = cm_socket_name(place, &name);
    return bind(socket, (struct sockaddr *)&name, length) == 0;
}

static bool bind_any_port(int socket, struct target *place)
{
    for (int tries = 0; tries < PORTS; tries++) {
        place->port = (uint16_t)(FIRST_PORT + ++nic_world()->serials_issued % PORTS);
        if (bind_port(socket, place))
            return true;
    }
    return false;
}

static bool take_port(struct call *call, struct id *id)
{
    int fd = nic_raise_fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (fd < 0)
        return nic_need(call, false, errno);
    if (id->place.port ? bind_port(fd, &id->place) : bind_any_port(fd, &id->place)) {
        id->socket = fd;
        return true;
    }
    close(fd);
    return nic_need(call, false, EADDRINUSE);
}

static bool is_wildcard(const struct in6_addr *address)
{
    return IN6_IS_ADDR_UNSPECIFIED(address) || (IN6_IS_ADDR_V4MAPPED(address) && !address->s6_addr32[3]);
}

int rdma_bind_addr(struct rdma_cm_id *public, struct sockaddr *address)
{
    CALL;
    struct id *id = (struct id *)public;
    if (!cm_in_state(&call, public, IDLE) || !nic_need(&call, cm_split_address(address, &id->place), EAFNOSUPPORT) ||
        !nic_rule(&call, !is_wildcard(&id->place.gid), "a wildcard address resolves no device"))
        return -1;
    int device = find_device(&id->place);
    struct ibv_context *context = nic_need(&call, device >= 0, EADDRNOTAVAIL) ? cm_context(&call, device) : NULL;
    if (!context || !take_port(&call, id))
        return -1;
    nic_place(&id->place, device);
    public->verbs = context;
    public->port_num = THE_PORT;
    cm_store_address(&public->route.addr.src_storage, address);
    public->route.addr.src_sin.sin_port = htons(id->place.port); // at the same offset in both families
    id->state = BOUND;
    return 0;
}

__be16 rdma_get_src_port(struct rdma_cm_id *id)
{
    return id->route.addr.src_sin.sin_port;
}

int rdma_listen(struct rdma_cm_id *public, int backlog)
{
    enum { DEFAULT_BACKLOG = 1024 };
    CALL;
    struct id *id = (struct id *)public;
    if (!cm_in_state(&call, public, BOUND) ||
        !nic_need(&call, listen(id->socket, backlog > 0 ? backlog : DEFAULT_BACKLOG) == 0, EADDRINUSE) ||
        !cm_watch(&call, id, id->socket))
        return -1;
    id->place.kind = TARGET_LISTENER;
    id->listing = nic_publish(&nic_world()->targets, nic_owner(), &(struct slot){.target = id->place});
    id->state = LISTENING;
    return nic_need(&call, id->listing, ENOMEM) ? 0 : -1;
}
