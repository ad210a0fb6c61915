// IP addresses in the form that GIDs and tokens give them, and what the host's interfaces and routes say about them.
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

// An IPv4 address is held as ::ffff:a.b.c.d.
typedef struct in6_addr ip_address;

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

// An IPv6 address may be in brackets.
bool address_parse(const char *text, ip_address *address);
void address_format(const ip_address *address, char text[INET6_ADDRSTRLEN]);
// Asks the resolver, and so may block.
bool address_resolve(const char *name, ip_address *address);
socklen_t address_to_socket(const ip_address *address, uint16_t port, union socket_address *socket_address);
// Neither zero nor link-local.
bool address_is_routable(const ip_address *address);

// The address of an interface: the one with this index, or the IPoIB interface of the port with this GID.
bool address_of_interface(unsigned index, const ip_address *gid, ip_address *address);

// How this host would send to a server.
struct route {
    bool known;
    ip_address source, netmask;
};

// Sends nothing.
struct route route_find(const ip_address *destination);

// How well a local address suits a route, worst first.
enum affinity { AFFINITY_NONE, AFFINITY_FAMILY, AFFINITY_SUBNET, AFFINITY_SOURCE };
enum affinity route_affinity(const struct route *route, const ip_address *local);
