#include "core/fabric/budget.h"

#include "core/base/log.h"
#include "core/base/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>

// The limit is shared with whatever else the program pins, and can be raised, so a refusal is not for ever.
#define CEILING_LIFETIME (60 * SECOND)

// Under LOCK_REGIONS.
static struct budget {
    unsigned epoch;
    int64_t charged, ceiling;
    micros ceiling_until;
} budget;
static atomic_uint refusals;

static void lock_budget(void)
{
    lock_take(LOCK_REGIONS);
    if (budget.epoch != process_epoch())
        budget = (struct budget){.epoch = process_epoch()};
}

static int64_t configured_limit(void)
{
    return (int64_t)MIN(settings_get()->memory, INT64_MAX / 2);
}

static struct room room_within(int64_t limit)
{
    if (clock_now() < budget.ceiling_until && budget.ceiling < limit)
        return (struct room){budget.ceiling - budget.charged, REASON_MEMLOCK};
    return (struct room){limit - budget.charged, REASON_MEMORY};
}

struct room budget_room(void)
{
    int64_t limit = configured_limit();
    lock_budget();
    struct room room = room_within(limit);
    lock_drop(LOCK_REGIONS);
    return room;
}

bool budget_charge(size_t size)
{
    int64_t limit = configured_limit();
    lock_budget();
    int64_t room = room_within(limit).bytes;
    bool fits = room >= 0 && size <= (uint64_t)room;
    if (fits)
        budget.charged += (int64_t)size;
    lock_drop(LOCK_REGIONS);
    return fits;
}

void budget_refund(size_t size)
{
    lock_budget();
    budget.charged -= (int64_t)size;
    lock_drop(LOCK_REGIONS);
}

static rlim_t memlock_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

bool budget_is_memlock_error(int error)
{
    return error == ENOMEM || (error == EPERM && memlock_limit() == 0);
}

void budget_refused(void)
{
    // RLIMIT_MEMLOCK would be no better a guess: others pin memory too, and CAP_IPC_LOCK lifts it.
    lock_budget();
    int64_t ceiling = budget.charged - 1;
    budget.ceiling = clock_now() < budget.ceiling_until ? MIN(budget.ceiling, ceiling) : ceiling;
    budget.ceiling_until = clock_now() + CEILING_LIFETIME;
    lock_drop(LOCK_REGIONS);
    refusals++;
    budget_warn_memlock();
}

unsigned budget_refusals(void)
{
    return refusals;
}

void budget_warn_memlock(void)
{
    static atomic_bool warned;
    if (atomic_exchange(&warned, true))
        return;
    rlim_t limit = memlock_limit();
    if (limit == RLIM_INFINITY)
        log_message(LOG_WARNING, "the RDMA device would not register more memory, though the memlock limit is "
                                 "unlimited; transfers use smaller buffers or HTTP");
    else
        log_message(LOG_WARNING,
                    "the memlock limit (RLIMIT_MEMLOCK, ulimit -l) of %" PRIu64 " KiB is reached; transfers use "
                    "smaller buffers or HTTP",
                    (uint64_t)limit / KIB);
}
