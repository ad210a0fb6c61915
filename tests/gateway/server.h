// HTTP, by libmicrohttpd, with a thread for each connection.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct server {
    const char *address;
    uint16_t port;                         // 0 for any; set by server_start
    const char *certificate, *private_key; // PEM text, or NULL for plain HTTP
    struct MHD_Daemon *daemon;
};

bool server_start(struct server *server);
void server_stop(struct server *server); // drops every connection
