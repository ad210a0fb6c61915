// Runs legs on copies of the program's handle, so that its TLS, proxy, resolver and signing options carry over.
#pragma once

#include "preload/job.h"

bool wire_start(struct driver *driver, struct leg *leg);
void wire_resume(struct driver *driver, struct leg *leg);
void wire_release(struct driver *driver, struct leg *leg);
// Takes the handle that ran this leg, for getinfo to ask. NULL if none did.
CURL *wire_take_handle(struct leg *leg);

// Marks the legs that have ended or have run out of time. Returns whether there were any.
bool wires_collect(struct shunt *shunt, micros now);
micros wires_deadline(const struct shunt *shunt);
void wires_stop(struct shunt *shunt);
void wires_free(struct shunt *shunt);
