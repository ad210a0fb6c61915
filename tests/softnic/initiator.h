// The server's side of a transfer: one RDMA READ or WRITE to the memory that a token names. Thread-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct dc_target {
    uint8_t gid[16];
    uint16_t lid;
    uint32_t dctn;
    uint64_t dc_key;
    uint32_t rkey;
    uint64_t address;
};

struct rc_target {
    uint8_t address16[16]; // the listener, in network order; IPv4 as ::ffff:a.b.c.d
    uint16_t port;         // in host order
    uint32_t rkey;
    uint64_t address;
};

// `write` sends `local` to the target (a GET); otherwise `local` is filled from it (a PUT), and must be writable.
// After a failure, part of the bytes may have moved.

// Needs softnic, since Soft-RoCE has no DC.
bool dc_move(const struct dc_target *target, bool write, void *local, size_t length);
// Dials with RDMA CM, moves the bytes and hangs up, on whichever rdma-core is loaded.
bool rc_move(const struct rc_target *target, bool write, void *local, size_t length);
