// Apart from world.c, since softnic has a `struct region` of its own.
#include "tests/fabric/world.h"

#define region softnic_region
#include "tests/softnic/wire/world.h"

struct counters counters(void)
{
    assert_true(nic_join_as_server());
    const struct world *world = nic_world();
    const struct device_counters *first = world->devices;
    struct counters all = {
        .calls = world->calls,
        .injected_failures = world->injected_failures,
        .opens = world->opens,
        .peak_bytes = world->peak_bytes,
        .gid_index = first->gid_index,
        .traffic_class = first->traffic_class,
        .service_level = first->service_level,
        .pkey_index = first->pkey_index,
    };
    for (const struct device_counters *device = first; device < first + MAX_DEVICES; device++) {
        all.registration_attempts += device->registration_attempts;
        all.live_regions += device->registrations - device->deregistrations;
    }
    return all;
}
