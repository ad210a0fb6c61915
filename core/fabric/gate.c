#include "core/fabric/gate.h"

#include "core/base/log.h"
#include "core/fabric/budget.h"
#include "core/fabric/listener.h"
#include "core/fabric/rails.h"
#include "core/fabric/target.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#define LONGEST_SETBACK (60 * SECOND)

int last_error(void)
{
    int error = errno;
    return error ? error : EIO;
}

int gate_furnish(struct gate *gate, struct ibv_context *context)
{
    const struct verbs *verbs = verbs_load();
    gate->pd = verbs->ibv_alloc_pd(context);
    // We post no work, so nothing ever completes.
    gate->cq = gate->pd ? verbs->ibv_create_cq(context, 1, NULL, NULL, 0) : NULL;
    return gate->cq ? 0 : last_error();
}

static void shut(struct gate *gate)
{
    if (gate->transport == TRANSPORT_DC)
        target_close(gate);
    else
        listener_close(gate);
}

static void destroy(struct gate *gate)
{
    if (gate->cq)
        verbs_load()->ibv_destroy_cq(gate->cq);
    if (gate->pd)
        verbs_load()->ibv_dealloc_pd(gate->pd);
    free(gate);
}

void gate_release(struct gate *gate)
{
    if (--gate->references == 0)
        destroy(gate);
}

void gate_retire(struct gate *gate)
{
    if (gate->retired)
        return;
    shut(gate);
    gate->retired = true;
    LL_DELETE(gate->rail->gates, gate);
    gate_release(gate);
}

static bool same_gid(const struct gid *one, const struct gid *other)
{
    return one->index == other->index && one->type == other->type && IN6_ARE_ADDR_EQUAL(&one->bytes, &other->bytes) &&
           IN6_ARE_ADDR_EQUAL(&one->address, &other->address);
}

static bool is_current(const struct gate *gate, const struct port *port)
{
    for (size_t i = 0; i < port->gid_count; i++)
        if (same_gid(&port->gids[i], &gate->gid))
            return gate->mtu == port->mtu && gate->lid == port->lid;
    return false;
}

void gates_retire_stale(struct rail *rail)
{
    struct gate *gate, *next;
    LL_FOREACH_SAFE (rail->gates, gate, next)
        if (!is_current(gate, &rail->port))
            gate_retire(gate);
}

// The first failure may be chance, so only the later ones make the next attempt wait.
static enum reason note_failure(struct rail *rail, enum transport transport, int error)
{
    struct setback *setback = &rail->setbacks[transport];
    setback->until = clock_now() + setback->pause;
    setback->pause = MIN(MAX(2 * setback->pause, SECOND), LONGEST_SETBACK);
    setback->reason = REASON_NO_DEVICE;
    if (budget_is_memlock_error(error)) {
        setback->reason = REASON_MEMLOCK;
        budget_warn_memlock();
    } else if (transport == TRANSPORT_DC && error == EOPNOTSUPP) {
        rail->dc = DC_NO;
    } else {
        log_message(LOG_WARNING, "%s port %d: cannot open %s: %s", rail->setting.name, rail->setting.port,
                    transport == TRANSPORT_DC ? "a DC target" : "an RDMA CM listener", strerrordesc_np(error));
        rails_doubt();
    }
    return setback->reason;
}

static enum reason open_gate(struct rail *rail, enum transport transport, const struct gid *gid, struct gate **opened)
{
    if (clock_now() < rail->setbacks[transport].until)
        return rail->setbacks[transport].reason;
    struct gate *gate = malloc(sizeof *gate);
    if (!gate)
        return REASON_MEMORY;
    *gate = (struct gate){.rail = rail,
                          .transport = transport,
                          .gid = *gid,
                          .mtu = rail->port.mtu,
                          .lid = rail->port.lid,
                          .references = 1};
    struct low_descriptors low;
    low_descriptors_hold(&low);
    int error = transport == TRANSPORT_DC ? target_open(gate) : listener_open(gate);
    low_descriptors_release(&low);
    if (error) {
        shut(gate);
        gate_release(gate);
        return note_failure(rail, transport, error);
    }
    rail->setbacks[transport] = (struct setback){0};
    LL_PREPEND(rail->gates, gate);
    *opened = gate;
    return REASON_NONE;
}

enum reason gate_get(struct rail *rail, enum transport transport, const struct gid *gid, struct gate **gate)
{
    struct gate *found = rail->gates;
    while (found && !(found->transport == transport && found->gid.index == gid->index))
        found = found->next;
    enum reason reason = found ? REASON_NONE : open_gate(rail, transport, gid, &found);
    if (found)
        found->references++;
    *gate = found;
    return reason;
}
