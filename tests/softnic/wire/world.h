// What the processes on one fabric share: the file $SOFTNIC_DIR/state, which each of them maps. All zeros is a valid
// start, and no process ever waits for a dead one, so it needs neither setting up nor repair.
#pragma once

#include <netinet/in.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { MAX_DEVICES = 8, SLOTS = 16384 };

struct region {
    uint64_t iova, length;
    uint64_t address; // where the bytes are in the owner's memory
    uint32_t pd, access;
    uint8_t device;
    bool gpu, cut_off;
};

enum target_kind { TARGET_DC, TARGET_RC, TARGET_LISTENER };

struct target {
    struct in6_addr gid;
    uint64_t dc_key;
    uint32_t pd, access;
    uint16_t lid, port;
    uint8_t kind, device;
    int16_t gid_index;           // negative if the address is not from the GID table
    bool port_down, unreachable; // as the owner's environment has it, which the server cannot see
};

struct slot {
    _Atomic uint32_t key; // an rkey or a QP number; 0 once revoked
    _Atomic uint32_t owner;
    union {
        struct region region;
        struct target target;
    };
};

struct table {
    _Atomic uint32_t keys_issued;
    struct slot slots[SLOTS];
};

struct device_counters {
    _Atomic uint64_t registration_attempts, registrations, deregistrations, peak_bytes;
    _Atomic uint64_t bytes_read, bytes_written, gpu_bytes, transfers, refusals;
    _Atomic uint32_t gid_index, traffic_class, service_level, pkey_index;
};

struct world {
    _Atomic uint64_t calls, injected_failures, violations, opens, peak_bytes;
    _Atomic uint64_t stray_refusals; // aimed at no known device
    _Atomic uint32_t serials_issued;
    _Atomic bool device_seen[MAX_DEVICES];
    struct device_counters devices[MAX_DEVICES];
    struct table regions, targets;
};

// NULL without a usable $SOFTNIC_DIR. The calls below need a world.
struct world *nic_world(void);
// The first call of a server, which has its own copy of this code.
bool nic_join_as_server(void);
const char *nic_folder(void);
// Differs between fabrics, and is the same from inside a chroot.
uint64_t nic_world_id(void);
// Opens or creates a file in the folder that every user may write.
int nic_open_shared(const char *name, int flags);
// Moves a descriptor out of the range that programs hard-code.
int nic_raise_fd(int fd);
void nic_log(const char *file, const char *subject, const char *text);

// A new name for this process, which counts as alive until the process dies or execs; 0 on failure.
uint32_t nic_new_owner(void);
// 0 if the owner is dead.
pid_t nic_owner_pid(uint32_t owner);

// Publishes the region or target in `contents` under a new key; 0 if the table is full.
uint32_t nic_publish(struct table *table, uint32_t owner, const struct slot *contents);
// Copies out what a key stands for. False if it is revoked, or its owner is dead.
bool nic_look_up(struct table *table, uint32_t key, struct slot *copy, pid_t *pid);
// On return nobody holds the key, and nobody can look it up.
void nic_revoke(struct table *table, uint32_t key);
// Keeps nic_revoke from returning, for as long as this thread holds the key.
bool nic_hold(uint32_t key);
void nic_release(uint32_t key);
