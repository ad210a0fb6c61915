#include "core/fabric/rails.h"

#include "core/base/log.h"
#include "core/fabric/gate.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SHORTEST_SCAN_PAUSE (SECOND / 2)
#define LONGEST_SCAN_PAUSE (30 * SECOND)

static struct rails rails;
static _Atomic micros next_scan;
static atomic_uint scanned_epoch, calls_under_way;

struct rails *rails_lock(void)
{
    lock_take(LOCK_RAILS);
    if (rails.epoch != process_epoch())
        rails = (struct rails){.epoch = process_epoch(), .revision = 1, .verbs_stuck = calls_under_way > 0};
    return &rails;
}

void rails_unlock(void)
{
    lock_drop(LOCK_RAILS);
}

void rails_call_begin(void)
{
    calls_under_way++;
}

void rails_call_end(void)
{
    calls_under_way--;
}

// The entry of S3SHUNT_DEVICES that admits this port, or with port 0 any port of the device.
static const struct device_setting *find_setting(const char *name, int port)
{
    static const struct device_setting defaults = {NULL, -1, -1, -1, -1, -1};
    const struct settings *settings = settings_get();
    const struct device_setting *found = settings->device_count ? NULL : &defaults;
    for (size_t i = 0; i < settings->device_count; i++) {
        const struct device_setting *setting = &settings->devices[i];
        if (strcasecmp(setting->name, name) == 0 && (setting->port == port || (!found && (!port || setting->port < 0))))
            found = setting;
    }
    return found;
}

static void reread(struct rail *rail)
{
    struct port port;
    rail_read_port(rail, &port);
    // rail_read_port clears the padding.
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c)
    if (memcmp(&port, &rail->port, sizeof port) == 0)
        return;
    memcpy(&rail->port, &port, sizeof port);
    memset(rail->setbacks, 0, sizeof rail->setbacks);
    rails.revision++;
    rails.scan_pause = 0;
    gates_retire_stale(rail);
    log_message(LOG_INFO, "%s port %d: %s", rail->setting.name, rail->setting.port,
                port.unusable ? port.unusable : "usable");
}

static bool is_open(const char *name)
{
    for (size_t i = 0; i < rails.count; i++)
        if (!rails.all[i]->port.lost && strcmp(rails.all[i]->setting.name, name) == 0)
            return true;
    return false;
}

static struct rail *find_or_add_rail(struct ibv_device *device, int port)
{
    for (size_t i = 0; i < rails.count; i++)
        if (rails.all[i]->setting.port == port && strcmp(rails.all[i]->setting.name, device->name) == 0)
            return rails.all[i];
    const struct device_setting *setting = find_setting(device->name, port);
    struct rail *rail = setting && rails.count < MAX_RAILS ? calloc(1, sizeof *rail) : NULL;
    if (!rail)
        return NULL;
    rail->setting = *setting;
    rail->setting.name = device->name;
    rail->setting.port = port;
    rail->numa_node = rail_numa_node(device);
    rail->number = (unsigned)rails.count;
    return rails.all[rails.count++] = rail;
}

// A device that comes back gets its old rail. The old context stays open, since keys may still refer to it.
static bool attach(struct ibv_context *context, int port)
{
    struct rail *rail = find_or_add_rail(context->device, port);
    if (rail) {
        rail->context = context;
        reread(rail);
    }
    return rail;
}

static void add_device(struct ibv_device *device)
{
    const struct verbs *verbs = verbs_load();
    struct ibv_context *context = verbs->ibv_open_device(device);
    struct ibv_device_attr attributes;
    bool used = false;
    if (context && verbs->ibv_query_device(context, &attributes) == 0) {
        for (int port = 1; port <= attributes.phys_port_cnt; port++)
            used |= attach(context, port);
    } else if (rails.unopened_count < MAX_UNOPENED) {
        memcpy(rails.unopened[rails.unopened_count++], device->name, sizeof device->name);
    }
    if (context && !used)
        verbs->ibv_close_device(context);
}

static void scan(struct ibv_device **devices)
{
    size_t known = rails.count;
    for (size_t i = 0; i < known; i++)
        if (!rails.all[i]->port.lost)
            reread(rails.all[i]);
    rails.unopened_count = 0;
    for (; devices && *devices; devices++)
        if (find_setting((*devices)->name, 0) && !is_open((*devices)->name))
            add_device(*devices);
    rails.usable = 0;
    for (size_t i = 0; i < rails.count; i++)
        rails.usable += !rails.all[i]->port.unusable;
    // Look again soon after a change, since links come back, and then ever more rarely.
    bool settled = known == 0 && rails.usable > 0 && rails.unopened_count == 0;
    rails.scan_pause =
        settled ? LONGEST_SCAN_PAUSE : MIN(MAX(2 * rails.scan_pause, SHORTEST_SCAN_PAUSE), LONGEST_SCAN_PAUSE);
    next_scan = clock_now() + rails.scan_pause;
    scanned_epoch = rails.epoch;
}

static bool scan_is_due(void)
{
    return scanned_epoch != process_epoch() || clock_now() >= next_scan;
}

bool rails_refresh(void)
{
    if (!scan_is_due())
        return true;
    bool stuck = rails_lock()->verbs_stuck;
    rails_unlock();
    const struct verbs *verbs = stuck ? NULL : verbs_load();
    if (!verbs)
        return false;
    settings_get();

    // Listing the devices loads their providers with dlopen, so it is done before the lock is taken.
    rails_call_begin();
    struct ibv_device **devices = verbs->ibv_get_device_list(NULL);
    rails_call_end();

    rails_lock();
    if (scan_is_due()) {
        struct low_descriptors low;
        low_descriptors_hold(&low);
        scan(devices);
        low_descriptors_release(&low);
    }
    if (devices)
        verbs->ibv_free_device_list(devices);
    rails_unlock();
    return true;
}

void rails_doubt(void)
{
    next_scan = 0;
}

enum reason fabric_open(void)
{
    if (!rails_refresh())
        return REASON_NO_VERBS;
    bool usable = rails_lock()->usable > 0;
    rails_unlock();
    return usable ? REASON_NONE : REASON_NO_DEVICE;
}

bool fabric_has_dc(void)
{
    if (fabric_open() != REASON_NONE || !mlx5_load())
        return false;
    bool found = false;
    rails_lock();
    for (size_t i = 0; i < rails.count && !found; i++)
        found = !rails.all[i]->port.unusable && rail_has_dc(rails.all[i]);
    rails_unlock();
    return found;
}
