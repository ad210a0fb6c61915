// Counts the bytes of a body that the kernel sends from a file, by asking the socket how much it has taken.
#pragma once

#include <stdint.h>

struct meter {
    int socket;
    uint64_t position; // of the socket's output, at the last reading
    uint64_t left;     // of the body
    struct meter *prev, *next;
};

void meter_start(struct meter *meter, int socket, uint64_t length);
void meter_stop(struct meter *meter); // harmless on a zeroed meter that never started
void meters_read(void);               // brings http_get_bytes up to date
