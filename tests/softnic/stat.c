// softnic-stat [NAME [DEVICE]]: prints the fabric's counters as JSON, or one of them as a number.
#include "tests/softnic/wire/world.h"

#include <jansson.h>
#include <stdio.h>

static void add(json_t *object, const char *name, uint64_t amount)
{
    json_int_t sum = json_integer_value(json_object_get(object, name)) + (json_int_t)amount;
    json_object_set_new(object, name, json_integer(sum));
}

static void add_live_regions(json_t *object, struct table *regions, int device)
{
    uint64_t count = 0, bytes = 0;
    for (uint32_t i = 0; regions->keys_issued && i < SLOTS; i++) {
        struct slot slot;
        pid_t pid;
        if (nic_look_up(regions, regions->slots[i].key, &slot, &pid) && slot.region.device == device) {
            count++;
            bytes += slot.region.length;
        }
    }
    add(object, "live_regions", count);
    add(object, "live_bytes", bytes);
}

#define ADD(object, counters, name) add(object, #name, (counters)->name)

static json_t *describe_traffic(struct world *world, int device)
{
    const struct device_counters *counters = &world->devices[device];
    json_t *object = json_object();
    ADD(object, counters, registration_attempts);
    ADD(object, counters, registrations);
    ADD(object, counters, deregistrations);
    add_live_regions(object, &world->regions, device);
    ADD(object, counters, bytes_read);
    ADD(object, counters, bytes_written);
    ADD(object, counters, gpu_bytes);
    ADD(object, counters, transfers);
    ADD(object, counters, refusals);
    return object;
}

static json_t *describe_device(struct world *world, int device, json_t *totals)
{
    json_t *object = describe_traffic(world, device), *value;
    const char *name;
    json_object_foreach(object, name, value) add(totals, name, (uint64_t)json_integer_value(value));

    const struct device_counters *counters = &world->devices[device];
    ADD(object, counters, peak_bytes);
    ADD(object, counters, gid_index);
    ADD(object, counters, traffic_class);
    ADD(object, counters, service_level);
    ADD(object, counters, pkey_index);
    return object;
}

static json_t *describe(struct world *world)
{
    json_t *totals = json_object(), *devices = json_object();
    ADD(totals, world, calls);
    ADD(totals, world, injected_failures);
    ADD(totals, world, violations);
    ADD(totals, world, opens);
    ADD(totals, world, peak_bytes);
    add(totals, "refusals", world->stray_refusals);
    for (int i = 0; i < MAX_DEVICES; i++) {
        char name[32];
        snprintf(name, sizeof name, "mlx5_%d", i);
        if (i == 0 || world->device_seen[i])
            json_object_set_new(devices, name, describe_device(world, i, totals));
    }
    json_object_set_new(totals, "devices", devices);
    return totals;
}

int main(int argc, char **argv)
{
    if (argc > 3 || !nic_world()) {
        fputs("usage: SOFTNIC_DIR=FOLDER softnic-stat [NAME [DEVICE]]\n", stderr);
        return 2;
    }
    json_t *all = describe(nic_world());
    json_t *scope = argc > 2 ? json_object_get(json_object_get(all, "devices"), argv[2]) : all;
    json_t *wanted = argc > 1 ? json_object_get(scope, argv[1]) : all;
    bool printed = wanted && json_dumpf(wanted, stdout, JSON_ENCODE_ANY | JSON_INDENT(2)) == 0 && puts("") >= 0;
    if (!wanted)
        fputs("softnic-stat: no such counter or device\n", stderr);
    json_decref(all);
    return !printed;
}
