#include "core/fabric/peer.h"

#include "core/base/log.h"
#include "core/fabric/rails.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

// Each ticket adds to its rail's load, and the least loaded rail comes next.
enum {
    LOCAL_COST = 1,
    REMOTE_COST = 2,   // on another NUMA node
    STICKINESS = 16,   // how far a rail may run ahead before a buffer is registered again to leave it
    HEAD_START = 1024, // of rails on the route to the server: a try on one that cannot reach it costs seconds
};
enum { FAILURES_PER_GATE = 8 };
#define FIRST_REST SECOND
#define LONGEST_REST (256 * SECOND)
#define LONGEST_LOOKUP (50 * MILLISECOND)

// One rail, as it serves one peer.
struct path {
    const struct gid *gid; // NULL if the rail is unusable
    bool rc;
    bool off_route; // and has yet to carry a ticket, while another rail is on the route
    bool proved;
    int64_t load;
    micros rest, rest_until; // rest is 0 while it is healthy
};

// Under LOCK_RAILS.
struct peer {
    unsigned epoch;
    unsigned revision; // of the rails, when the paths were made
    unsigned first;    // where ties begin, so that the processes of a host do not all take the same rail
    bool located, lookup_started;
    ip_address address;
    sem_t lookup_done;
    struct path paths[MAX_RAILS];
    char host[];
};

struct peer *peer_new(const char *host)
{
    struct peer *peer = calloc(1, sizeof *peer + strlen(host) + 1);
    if (peer)
        memcpy(peer->host, host, strlen(host) + 1);
    return peer;
}

static void *look_up(void *argument)
{
    struct peer *peer = argument;
    ip_address address;
    if (address_resolve(peer->host, &address)) {
        rails_lock();
        peer->address = address;
        peer->located = true;
        peer->revision = 0;
        rails_unlock();
    }
    sem_post(&peer->lookup_done);
    return NULL;
}

// The resolver runs on its own thread, once. If it is slow, the first tickets do without its answer.
static void locate_by_name(struct peer *peer)
{
    peer->lookup_started = true;
    rails_unlock();
    if (sem_init(&peer->lookup_done, 0, 0) == 0 && thread_start("s3shunt-resolve", look_up, peer)) {
        micros deadline = clock_now() + LONGEST_LOOKUP;
        struct timespec until = {.tv_sec = deadline / SECOND, .tv_nsec = deadline % SECOND * 1000};
        while (sem_clockwait(&peer->lookup_done, CLOCK_MONOTONIC, &until) != 0 && errno == EINTR)
            continue;
    }
    rails_lock();
}

static void make_paths(struct peer *peer, const struct rails *rails)
{
    bool has_choice = rails->usable > 1, any_on_route = false;
    for (size_t i = 0; i < rails->count; i++)
        has_choice |= rails->all[i]->port.gid_count > 1;
    struct route route = has_choice && peer->located ? route_find(&peer->address) : (struct route){0};
    for (size_t i = 0; i < rails->count; i++) {
        struct path *path = &peer->paths[i];
        path->gid = rail_best_gid(rails->all[i], &route);
        path->rc = path->gid && rail_has_rc(rails->all[i], path->gid);
        path->off_route = !path->gid || route_affinity(&route, &path->gid->address) < AFFINITY_SUBNET;
        any_on_route |= !path->off_route;
    }
    for (size_t i = 0; i < rails->count; i++)
        peer->paths[i].off_route &= any_on_route && !peer->paths[i].proved;
    peer->revision = rails->revision;
}

static const struct rails *lock_with_paths(struct peer *peer)
{
    const struct rails *rails = rails_lock();
    if (peer->epoch != rails->epoch) {
        memset(peer, 0, offsetof(struct peer, host));
        peer->epoch = rails->epoch;
        peer->first = (unsigned)getpid();
        peer->located = address_parse(peer->host, &peer->address);
    }
    if (!peer->located && !peer->lookup_started && rails->usable > 1)
        locate_by_name(peer);
    if (peer->revision != rails->revision)
        make_paths(peer, rails);
    return rails;
}

static int64_t cost(const struct rail *rail)
{
    unsigned node;
    bool remote = rail->numa_node >= 0 && getcpu(NULL, &node) == 0 && node != (unsigned)rail->numa_node;
    return remote ? REMOTE_COST : LOCAL_COST;
}

// Lower is better. Rails due for a trial come first, then the healthy by load, then those whose rest ends soonest.
static int64_t rank(const struct path *path, const struct rail *rail, const struct wish *wish, micros now)
{
    const int64_t tier = INT64_MAX / 4;
    if (path->rest)
        return wish->for_ticket && wish->mobility != MOVE_IF_FORCED && now >= path->rest_until
                   ? -2 * tier
                   : tier + path->rest_until;
    int64_t load = path->load + cost(rail) + (path->off_route ? HEAD_START : 0);
    if (!(wish->held & rail_bit(rail)))
        return load;
    return load - (wish->mobility == MOVE_IF_FORCED ? tier : wish->mobility == MOVE_RARELY ? STICKINESS : 0);
}

static struct rail *pick(const struct rails *rails, const struct grant *grant, const struct wish *wish, rail_set skip)
{
    struct rail *best = NULL;
    int64_t best_rank = INT64_MAX;
    micros now = clock_now();
    for (size_t i = 0; i < rails->count; i++) {
        struct rail *rail = rails->all[(grant->peer->first + i) % rails->count];
        const struct path *path = &grant->peer->paths[rail->number];
        if (!path->gid || (skip & rail_bit(rail)) || !(grant->transport == TRANSPORT_DC ? rail_has_dc(rail) : path->rc))
            continue;
        int64_t its_rank = rank(path, rail, wish, now);
        if (its_rank < best_rank) {
            best = rail;
            best_rank = its_rank;
        }
    }
    return best;
}

static void add_load(struct peer *peer, const struct rails *rails, const struct rail *rail)
{
    struct path *chosen = &peer->paths[rail->number];
    chosen->load += cost(rail);
    // A rail that was away must not take every ticket until it has caught up.
    for (size_t i = 0; i < rails->count; i++)
        if (!peer->paths[i].off_route)
            peer->paths[i].load = MAX(peer->paths[i].load, chosen->load - STICKINESS - REMOTE_COST);
}

// A rail that has had its rest gets one ticket, and the next rest is longer unless that one is confirmed.
static bool begin_trial(struct path *path)
{
    if (!path->rest || clock_now() < path->rest_until)
        return false;
    path->rest = MIN(4 * path->rest, LONGEST_REST);
    path->rest_until = clock_now() + path->rest;
    return true;
}

// A link often comes back with its GID at another index, so a trial starts from a fresh reading.
static const struct rails *reread_paths(struct peer *peer)
{
    rails_unlock();
    rails_doubt();
    rails_refresh();
    return lock_with_paths(peer);
}

enum reason peer_choose(const struct grant *grant, const struct wish *wish, struct gate **gate)
{
    if (!rails_refresh())
        return REASON_NO_VERBS;
    if (grant->transport == TRANSPORT_DC ? !mlx5_load() : !rdmacm_load())
        return grant->transport == TRANSPORT_DC ? REASON_NO_DEVICE : REASON_NO_VERBS;
    struct peer *peer = grant->peer;
    const struct rails *rails = lock_with_paths(peer);
    enum reason reason = REASON_NO_DEVICE;
    rail_set skip = wish->excluded;
    for (struct rail *rail; reason != REASON_NONE && (rail = pick(rails, grant, wish, skip)); skip |= rail_bit(rail)) {
        struct path *path = &peer->paths[rail->number];
        if (wish->for_ticket && begin_trial(path))
            rails = reread_paths(peer);
        if (path->gid && (reason = gate_get(rail, grant->transport, path->gid, gate)) == REASON_NONE) {
            add_load(peer, rails, rail);
            (*gate)->tickets += wish->for_ticket;
        }
    }
    rails_unlock();
    return reason;
}

static void rest(struct peer *peer, const struct rail *rail)
{
    struct path *path = &peer->paths[rail->number];
    if (!path->rest)
        log_message(LOG_INFO, "%s port %d failed, and rests if another rail can take its place", rail->setting.name,
                    rail->setting.port);
    path->rest = MAX(path->rest, FIRST_REST);
    path->rest_until = clock_now() + path->rest;
    rails_doubt();
}

static void confirm(struct path *path)
{
    if (path->off_route)
        path->load += HEAD_START;
    path->off_route = false;
    path->proved = true;
    path->rest = 0;
}

void peer_finish(struct peer *peer, struct gate *gate, enum ticket_outcome outcome)
{
    rails_lock();
    gate->last_ticket_end = clock_now();
    gate->tickets--;
    if (outcome == TICKET_CONFIRMED) {
        confirm(&peer->paths[gate->rail->number]);
        gate->failures = 0;
    } else if (outcome == TICKET_FAILED) {
        rest(peer, gate->rail);
        // The port may look well while its target or listener is broken.
        if (++gate->failures >= FAILURES_PER_GATE && gate->tickets == 0)
            gate_retire(gate);
    }
    gate_release(gate);
    rails_unlock();
}

void peer_blame(struct peer *peer, const struct rail *rail)
{
    rails_lock();
    rest(peer, rail);
    rails_unlock();
}
