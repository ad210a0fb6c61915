// The RDMA CM listener of an RC gate. One thread serves the connections of all of them.
#pragma once

#include "core/fabric/gate.h"

// What S3SHUNT_LISTEN asks for; zero where it leaves the choice to us.
void listener_setting(ip_address *address, uint16_t *port);

// Returns an errno. Even then, listener_close must follow.
int listener_open(struct gate *gate);
// Ends its connections too.
void listener_close(struct gate *gate);
