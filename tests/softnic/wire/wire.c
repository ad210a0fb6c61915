#include "tests/softnic/wire/wire.h"

#include "tests/softnic/wire/knob.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

// The most that moves between two looks at the key and the path. A look costs as much as moving 128 KiB.
enum { STEP = 4 << 20, PACED_STEP = 256 << 10 };

static bool is_set(const struct target *target, const char *name, const char *value, bool in_owners_environment)
{
    struct knob knob;
    return nic_knob_file(target->device, name, &knob) ? strcasecmp(knob.text, value) == 0 : in_owners_environment;
}

static bool gid_is_stale(const struct target *target)
{
    struct knob knob;
    if (target->gid_index < 0 || !nic_knob_file(target->device, "gids", &knob))
        return false;
    struct gid_table table;
    nic_parse_gids(&knob, target->lid != 0, &table);
    for (int i = 0; i < table.length; i++) {
        bool usable = i == target->gid_index || target->kind == TARGET_LISTENER; // RDMA CM follows the address
        if (usable && table.entries[i].kind != GID_ROCE_V1 && IN6_ARE_ADDR_EQUAL(&table.entries[i].gid, &target->gid))
            return false;
    }
    return true;
}

const char *nic_path_fault(const struct target *target)
{
    if (is_set(target, "port", "down", target->port_down))
        return "the port is down";
    if (is_set(target, "reachable", "off", target->unreachable))
        return "the device is unreachable";
    if (!target->lid && IN6_IS_ADDR_LINKLOCAL(&target->gid))
        return "a link-local GID is not routed";
    return gid_is_stale(target) ? "the target's GID entry has changed" : NULL;
}

static uint32_t right_needed(const struct request *request)
{
    return request->write ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
}

static const char *target_fault(const struct request *request, const struct target *target)
{
    if (target->kind != request->kind)
        return "the QP is of another type";
    if (request->kind == TARGET_DC) {
        if (!IN6_ARE_ADDR_EQUAL(&request->gid, &target->gid) || request->lid != target->lid)
            return "the GID or LID is not the target's";
        if (request->dc_key != target->dc_key)
            return "wrong DC key";
    }
    return target->access & right_needed(request) ? nic_path_fault(target) : "the QP lacks the access right";
}

static const char *region_fault(const struct request *request, const struct target *target, const struct region *region)
{
    uint64_t offset = request->address - region->iova;
    if (region->pd != target->pd)
        return "the key is of another protection domain";
    if (request->address < region->iova || offset > region->length || request->length > region->length - offset)
        return "out of the region's bounds";
    if (!(region->access & right_needed(request)))
        return "the region lacks the access right";
    bool cut_off = region->gpu && is_set(target, "gpudirect", "off", region->cut_off);
    return cut_off ? "the card cannot reach device memory" : NULL;
}

static const char *move_step(const struct request *request, const struct target *target, size_t done, size_t length)
{
    struct slot slot;
    pid_t pid;
    if (!nic_look_up(&nic_world()->regions, request->rkey, &slot, &pid))
        return "the key is dead";
    const struct region *region = &slot.region;
    const char *fault = region_fault(request, target, region);
    if (fault)
        return fault;

    uintptr_t address = region->address + (request->address - region->iova) + done;
    struct iovec local = {(char *)request->local + done, length};
    struct iovec remote = {(void *)address, length}; // NOLINT(performance-no-int-to-ptr): in another process
    ssize_t moved = (request->write ? process_vm_writev : process_vm_readv)(pid, &local, 1, &remote, 1, 0);
    if (moved != (ssize_t)length)
        return strerrordesc_np(moved < 0 ? errno : EFAULT);

    struct device_counters *counters = &nic_world()->devices[target->device];
    atomic_fetch_add(request->write ? &counters->bytes_written : &counters->bytes_read, length);
    counters->gpu_bytes += region->gpu ? length : 0;
    return NULL;
}

static const char *move_steps(const struct request *request, int *device)
{
    long pace = nic_knob_number(ANY_DEVICE, "pace", 0);
    size_t done = 0;
    do {
        struct slot slot;
        pid_t pid;
        if (!nic_look_up(&nic_world()->targets, request->qp_number, &slot, &pid))
            return "no such QP";
        *device = slot.target.device;
        const char *fault = target_fault(request, &slot.target);
        if (fault)
            return fault;
        if (!nic_hold(request->rkey))
            return "the key is dead";
        size_t length = MIN((size_t)(pace > 0 ? PACED_STEP : STEP), request->length - done);
        fault = move_step(request, &slot.target, done, length);
        nic_release(request->rkey);
        if (fault)
            return fault;
        done += length;
        if (pace > 0)
            usleep((useconds_t)pace);
    } while (done < request->length);
    return NULL;
}

void nic_refuse(int device, const char *subject, const char *why)
{
    struct world *world = nic_world();
    atomic_fetch_add(device == ANY_DEVICE ? &world->stray_refusals : &world->devices[device].refusals, 1);
    nic_log("refusals", subject, why);
}

bool nic_move(const struct request *request)
{
    if (!nic_join_as_server())
        return false;
    int device = ANY_DEVICE;
    const char *fault = move_steps(request, &device);
    if (fault)
        nic_refuse(device, request->write ? "WRITE" : "READ", fault);
    else
        nic_world()->devices[device].transfers++;
    return !fault;
}
