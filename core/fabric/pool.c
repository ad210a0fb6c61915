#include "core/fabric/pool.h"

#include "core/fabric/budget.h"
#include "core/fabric/cgroup.h"
#include "core/fabric/keys.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define SMALLEST (64 * KIB)
#define LARGEST (4 * GIB)
#define HUGE_PAGE (2 * MIB)
// Programs' buffers start at or just past a page boundary. A copy to a place 1 to 31 bytes further into its page than
// the source takes four times as long on AMD Zen 3 (glibc bug 30994), so ours start in the middle of a page.
#define SKEW (2 * KIB)
#define IDLE_LIFETIME (5 * SECOND)
#define CGROUP_LIFETIME (250 * MILLISECOND)

// How many times too large an idle buffer may be: as a rule, and where the other course is to unmap it.
enum { USUAL_SLACK = 4, SLACK_AT_LIMIT = 16 };

// Under LOCK_POOL.
static struct pool {
    unsigned epoch;
    struct region *idle; // the most recently used first
    int64_t idle_bytes;
    int64_t owned_bytes;   // idle, lent or being made
    int64_t pending_bytes; // being made, and so perhaps unknown to the cgroup
    int64_t cgroup_share;
    micros cgroup_share_until;
    bool reaping;
} pool;

static void lock_pool(void)
{
    lock_take(LOCK_POOL);
    if (pool.epoch != process_epoch())
        pool = (struct pool){.epoch = process_epoch()};
}

static void unlock_pool(void)
{
    lock_drop(LOCK_POOL);
}

static size_t power_of_two_within(size_t size)
{
    return (size_t)1 << (63 - __builtin_clzll(size));
}

// Eight sizes to each doubling: near sizes share buffers, and little is cleared in vain.
static size_t round_size(size_t size)
{
    size = MAX(size, SMALLEST);
    size_t step = MAX(power_of_two_within(size) / 8, size > 4 * HUGE_PAGE ? HUGE_PAGE : SMALLEST);
    return roundup(size, step);
}

// Transparent huge pages only: touching a reserved one that the cgroup may not use kills the process.
static char *map_buffer(size_t size)
{
    size_t length = roundup(SKEW + size, (size_t)getpagesize()), margin = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    char *mapped = mmap(NULL, length + margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    size_t before = margin ? -(uintptr_t)mapped % HUGE_PAGE : 0;
    char *start = mapped + before;
    if (before)
        munmap(mapped, before);
    if (margin) {
        munmap(start + length, margin - before);
        madvise(start, length, MADV_HUGEPAGE);
    }
    // Otherwise a fork would copy it, or on an older kernel leave the card with pages that are no longer ours.
    if (madvise(start, length, MADV_DONTFORK) == 0)
        return start + SKEW;
    munmap(start, length);
    return NULL;
}

static void unmap_buffer(char *data, size_t size)
{
    munmap(data - SKEW, SKEW + size);
}

static void account(int64_t owned, int64_t pending)
{
    lock_pool();
    pool.owned_bytes += owned;
    pool.pending_bytes += pending;
    unlock_pool();
}

static void destroy(struct region *region)
{
    char *data = region->data;
    size_t size = region->size;
    if (region_free(region))
        unmap_buffer(data, size);
    account(-(int64_t)size, 0);
}

static struct region *remove_idle(struct region *region)
{
    if (region) {
        DL_DELETE(pool.idle, region); // NOLINT(clang-analyzer-core.NullDereference): it is on the list
        pool.idle_bytes -= (int64_t)region->size;
    }
    return region;
}

// Unmaps the buffer that has been idle longest, if it was idle by then.
static bool evict(micros idle_by)
{
    lock_pool();
    struct region *oldest = pool.idle && pool.idle->prev->idle_since <= idle_by ? remove_idle(pool.idle->prev) : NULL;
    unlock_pool();
    if (oldest)
        destroy(oldest);
    return oldest;
}

static void *reap(void *unused)
{
    (void)unused;
    for (;;) {
        while (evict(clock_now() - IDLE_LIFETIME))
            continue;
        lock_pool();
        bool reaping = pool.reaping = pool.owned_bytes > 0;
        micros pause = pool.idle ? pool.idle->prev->idle_since + IDLE_LIFETIME - clock_now() : IDLE_LIFETIME;
        unlock_pool();
        if (!reaping)
            return NULL;
        usleep((useconds_t)MAX(pause, MILLISECOND));
    }
}

// The most recently used buffer of a fitting size among those that need least work.
static struct region *take_idle(size_t least, size_t most, const struct grant *grant)
{
    enum { CLEAR, REGISTER, NOTHING } best_work = CLEAR, work;
    struct region *best = NULL;
    lock_pool();
    for (struct region *region = pool.idle; region && best_work != NOTHING; region = region->next) {
        if (region->size < least || region->size > most)
            continue;
        work = same_grant(&region->grant, grant) && region->key_count ? NOTHING
               : same_party(&region->grant, grant)                    ? REGISTER
                                                                      : CLEAR;
        if (!best || work > best_work) {
            best = region;
            best_work = work;
        }
    }
    remove_idle(best);
    unlock_pool();
    return best;
}

// Makes the buffer serve the grant, or destroys it.
static enum reason prepare(struct region *region, const struct grant *grant)
{
    if (!same_grant(&region->grant, grant))
        keys_revoke_all(region);
    if (!same_party(&region->grant, grant))
        memset(region->data, 0, region->size);
    region->grant = *grant;
    struct key *key;
    enum reason reason = region->key_count ? REASON_NONE : keys_provide(region, false, &key);
    if (reason != REASON_NONE)
        destroy(region);
    return reason;
}

// The pool may have half of what the cgroup would have free without it.
static void measure_cgroup(void)
{
    lock_pool();
    bool fresh = clock_now() < pool.cgroup_share_until;
    int64_t resident = pool.owned_bytes - pool.pending_bytes;
    unlock_pool();
    if (fresh)
        return;
    int64_t enough = 2 * (int64_t)MIN(settings_get()->memory, CGROUP_UNLIMITED / 2);
    int64_t share = (cgroup_headroom("/proc/self", enough) + resident) / 2;
    lock_pool();
    pool.cgroup_share = share;
    pool.cgroup_share_until = clock_now() + CGROUP_LIFETIME;
    unlock_pool();
}

// The size to make within `available` bytes, or 0. Shrinking by powers of two finds a memlock limit in few tries.
static size_t affordable_size(size_t least, size_t wanted, int64_t available)
{
    if (available < (int64_t)MAX(roundup(least, SMALLEST), SMALLEST))
        return 0;
    if (available >= (int64_t)round_size(wanted))
        return round_size(wanted);
    if (available >= (int64_t)roundup(wanted, SMALLEST))
        return roundup(wanted, SMALLEST);
    return MAX(power_of_two_within((size_t)available), roundup(least, SMALLEST));
}

struct plan {
    size_t size;   // what the limits allow, once the idle buffers are gone
    bool reserved; // there was room, and it is charged
    enum reason limit;
};

static struct plan plan_buffer(size_t least, size_t wanted)
{
    measure_cgroup();
    lock_pool();
    struct room room = budget_room();
    if (pool.cgroup_share - pool.owned_bytes < room.bytes)
        room = (struct room){pool.cgroup_share - pool.owned_bytes, REASON_MEMORY};
    struct plan plan = {.size = affordable_size(least, wanted, room.bytes + pool.idle_bytes), .limit = room.limit};
    plan.reserved = plan.size > 0 && (int64_t)plan.size <= room.bytes && budget_charge(plan.size);
    if (plan.reserved) {
        pool.owned_bytes += (int64_t)plan.size;
        pool.pending_bytes += (int64_t)plan.size;
    }
    unlock_pool();
    return plan;
}

static void cancel(size_t size)
{
    budget_refund(size);
    account(-(int64_t)size, -(int64_t)size);
}

static enum reason create(size_t size, const struct grant *grant, struct region **region)
{
    char *data = map_buffer(size);
    *region = data ? region_new(data, size, grant) : NULL;
    if (!*region) {
        if (data)
            unmap_buffer(data, size);
        cancel(size);
        return REASON_MEMORY;
    }
    (*region)->pooled = true;
    enum reason reason = prepare(*region, grant);
    account(0, -(int64_t)size);
    return reason;
}

// One attempt. Sets `again` if it failed in a way that leaves the next a better chance.
static enum reason try_take(size_t least, size_t wanted, const struct grant *grant, struct region **region, bool *again)
{
    size_t usual = USUAL_SLACK * MAX(wanted, HUGE_PAGE);
    struct plan plan = {0};
    *region = take_idle(wanted, usual, grant);
    if (!*region) {
        plan = plan_buffer(least, wanted);
        // Fresh pages cost more CPU than HTTP does, so at a limit a rougher fit beats a new buffer.
        if (!plan.reserved || plan.size < wanted)
            *region =
                take_idle(plan.size ? MIN(plan.size, wanted) : least, usual / USUAL_SLACK * SLACK_AT_LIMIT, grant);
    }
    if (!*region && !plan.reserved) {
        *again = plan.size > 0;
        if (*again)
            evict(NEVER);
        return plan.limit;
    }
    if (*region && plan.reserved)
        cancel(plan.size);
    unsigned refusals = budget_refusals();
    enum reason reason = *region ? prepare(*region, grant) : create(plan.size, grant, region);
    // Each refused registration lowers the ceiling, so this ends. A rail that could not be opened lowers nothing.
    *again = reason == REASON_MEMLOCK && budget_refusals() != refusals;
    return reason;
}

enum reason pool_take(size_t least, size_t wanted, const struct grant *grant, struct region **region)
{
    *region = NULL;
    if (least > LARGEST)
        return REASON_MEMORY;
    wanted = MIN(MAX(wanted, least), LARGEST);
    enum reason reason = fabric_open();
    for (bool again = reason == REASON_NONE; again;) {
        struct region *taken;
        reason = try_take(least, wanted, grant, &taken, &again);
        if (reason == REASON_NONE)
            *region = taken;
    }
    return reason;
}

void pool_give(struct region *region)
{
    if (!region || region_inherited(region))
        return;
    lock_pool();
    // A first thread makes each system call dearer for good, so none is started for a server that has declined.
    bool keep = !region->condemned && (pool.reaping || region->key_count > 0);
    if (keep) {
        region->idle_since = clock_now();
        DL_PREPEND(pool.idle, region);
        pool.idle_bytes += (int64_t)region->size;
        pool.reaping = pool.reaping || thread_start("s3shunt-pool", reap, NULL);
    }
    unlock_pool();
    if (!keep)
        destroy(region);
}

bool pool_charge(size_t size)
{
    while (!budget_charge(size)) {
        lock_pool();
        int64_t available = budget_room().bytes + pool.idle_bytes;
        unlock_pool();
        if (available < 0 || size > (uint64_t)available || !evict(NEVER))
            return false;
    }
    return true;
}
