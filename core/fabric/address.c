#include "core/fabric/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netpacket/packet.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

enum { IPV4_OFFSET = 12, DISCARD_PORT = 9, IPOIB_ADDRESS_LENGTH = 20, GUID_LENGTH = 8 };

static ip_address map_ipv4(struct in_addr v4)
{
    ip_address address = {.s6_addr = {[10] = 0xff, [11] = 0xff}};
    memcpy(address.s6_addr + IPV4_OFFSET, &v4, sizeof v4);
    return address;
}

static bool address_from_socket(const struct sockaddr *any, ip_address *address)
{
    if (!any || (any->sa_family != AF_INET && any->sa_family != AF_INET6))
        return false;
    *address = any->sa_family == AF_INET ? map_ipv4(((const struct sockaddr_in *)any)->sin_addr)
                                         : ((const struct sockaddr_in6 *)any)->sin6_addr;
    return true;
}

socklen_t address_to_socket(const ip_address *address, uint16_t port, union socket_address *socket_address)
{
    memset(socket_address, 0, sizeof *socket_address);
    if (!IN6_IS_ADDR_V4MAPPED(address)) {
        socket_address->v6 =
            (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address};
        return sizeof socket_address->v6;
    }
    socket_address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port)};
    memcpy(&socket_address->v4.sin_addr, address->s6_addr + IPV4_OFFSET, sizeof socket_address->v4.sin_addr);
    return sizeof socket_address->v4;
}

bool address_parse(const char *text, ip_address *address)
{
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) == 1) {
        *address = map_ipv4(v4);
        return true;
    }
    char bare[INET6_ADDRSTRLEN] = "";
    size_t length = strlen(text);
    if (length > 2 && length - 2 < sizeof bare && text[0] == '[' && text[length - 1] == ']')
        text = memcpy(bare, text + 1, length - 2);
    return inet_pton(AF_INET6, text, address) == 1;
}

void address_format(const ip_address *address, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + IPV4_OFFSET, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

bool address_resolve(const char *name, ip_address *address)
{
    struct addrinfo *found;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
        return false;
    bool resolved = address_from_socket(found->ai_addr, address);
    freeaddrinfo(found);
    return resolved;
}

bool address_is_routable(const ip_address *address)
{
    if (!IN6_IS_ADDR_V4MAPPED(address))
        return !IN6_IS_ADDR_UNSPECIFIED(address) && !IN6_IS_ADDR_LINKLOCAL(address);
    const uint8_t *v4 = address->s6_addr + IPV4_OFFSET;
    return v4[0] != 0 && !(v4[0] == 169 && v4[1] == 254);
}

static bool is_link_of(const struct sockaddr *any, unsigned index, const ip_address *gid)
{
    if (!any || any->sa_family != AF_PACKET)
        return false;
    const struct sockaddr_ll *link = (const struct sockaddr_ll *)any;
    if (link->sll_halen != IPOIB_ADDRESS_LENGTH)
        return (unsigned)link->sll_ifindex == index;
    // An IPoIB address ends in its port's GUID, as the GID does. getifaddrs lets it run past sll_addr.
    const char *end = (const char *)any + offsetof(struct sockaddr_ll, sll_addr) + IPOIB_ADDRESS_LENGTH;
    return memcmp(end - GUID_LENGTH, gid->s6_addr + sizeof *gid - GUID_LENGTH, GUID_LENGTH) == 0;
}

static bool first_address_on(const struct ifaddrs *all, const char *name, ip_address *address)
{
    for (; all; all = all->ifa_next)
        if (strcmp(all->ifa_name, name) == 0 && address_from_socket(all->ifa_addr, address) &&
            address_is_routable(address))
            return true;
    return false;
}

bool address_of_interface(unsigned index, const ip_address *gid, ip_address *address)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next)
        found = is_link_of(one->ifa_addr, index, gid) && first_address_on(all, one->ifa_name, address);
    freeifaddrs(all);
    return found;
}

static ip_address netmask_of(const ip_address *local)
{
    ip_address netmask, address;
    memset(&netmask, 0xff, sizeof netmask);
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return netmask;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (address_from_socket(one->ifa_addr, &address) && IN6_ARE_ADDR_EQUAL(&address, local))
            address_from_socket(one->ifa_netmask, &netmask);
    freeifaddrs(all);
    return netmask;
}

struct route route_find(const ip_address *destination)
{
    struct route route = {0};
    union socket_address address;
    socklen_t length = address_to_socket(destination, DISCARD_PORT, &address);
    int probe = socket(address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return route;
    route.known = connect(probe, &address.any, length) == 0 && getsockname(probe, &address.any, &length) == 0 &&
                  address_from_socket(&address.any, &route.source);
    close(probe);
    if (route.known)
        route.netmask = netmask_of(&route.source);
    return route;
}

enum affinity route_affinity(const struct route *route, const ip_address *local)
{
    if (!route->known || IN6_IS_ADDR_UNSPECIFIED(local) ||
        IN6_IS_ADDR_V4MAPPED(local) != IN6_IS_ADDR_V4MAPPED(&route->source))
        return AFFINITY_NONE;
    for (size_t i = 0; i < sizeof *local; i++)
        if ((local->s6_addr[i] ^ route->source.s6_addr[i]) & route->netmask.s6_addr[i])
            return AFFINITY_FAMILY;
    return IN6_ARE_ADDR_EQUAL(local, &route->source) ? AFFINITY_SOURCE : AFFINITY_SUBNET;
}
