// Completion queues, their channels, and shared receive queues.
#include "tests/softnic/verbs/verbs.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

enum { KEPT_COMPLETIONS = 16 }; // only the server posts work, one request at a time

struct cq {
    struct ibv_cq public;
    struct ibv_wc completions[KEPT_COMPLETIONS];
    unsigned added, taken;
    bool armed, overrun;
    unsigned events_raised, events_unacknowledged;
};

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    CALL;
    nic_owns(&call, context, KIND_CONTEXT);
    struct ibv_comp_channel *channel = nic_new(&call, KIND_COMP_CHANNEL, sizeof *channel);
    if (!channel)
        return NULL;
    *channel = (struct ibv_comp_channel){.context = context, .fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)};
    if (!nic_need(&call, channel->fd >= 0, errno)) {
        nic_delete(channel);
        return NULL;
    }
    nic_depend(channel, context);
    return channel;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    CALL;
    if (nic_may_destroy(&call, channel, KIND_COMP_CHANNEL)) {
        close(channel->fd);
        nic_delete(channel);
    }
    return call.error;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int depth, void *cq_context, struct ibv_comp_channel *channel,
                             int vector)
{
    CALL;
    if (!nic_owns(&call, context, KIND_CONTEXT) || (channel && !nic_owns(&call, channel, KIND_COMP_CHANNEL)) ||
        !nic_rule(&call, depth >= 1 && depth <= MAX_QUEUE, "the depth is out of range") ||
        !nic_rule(&call, vector == 0, "no such completion vector"))
        return NULL;
    struct cq *cq = nic_new(&call, KIND_CQ, sizeof *cq);
    if (!cq)
        return NULL;
    cq->public = (struct ibv_cq){.context = context, .channel = channel, .cq_context = cq_context, .cqe = depth};
    nic_depend(cq, context);
    nic_depend(cq, channel);
    return &cq->public;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    CALL;
    if (nic_may_destroy(&call, cq, KIND_CQ) &&
        nic_rule(&call, !((struct cq *)cq)->events_unacknowledged, "an unacknowledged event would block this for ever"))
        nic_delete(cq);
    return call.error;
}

void nic_complete(struct ibv_cq *public, const struct ibv_wc *completion)
{
    struct cq *cq = (struct cq *)public;
    cq->overrun |= cq->added - cq->taken == (unsigned)MIN(public->cqe, KEPT_COMPLETIONS);
    cq->completions[cq->added++ % KEPT_COMPLETIONS] = *completion;
    if (cq->armed && public->channel) {
        cq->armed = false;
        cq->events_raised++;
        eventfd_write(public->channel->fd, 1);
    }
}

int nic_poll_cq(struct ibv_cq *public, int most, struct ibv_wc *completions)
{
    CALL_NAMED("ibv_poll_cq");
    struct cq *cq = (struct cq *)public;
    if (!nic_owns(&call, cq, KIND_CQ) || !nic_rule(&call, !cq->overrun, "the queue overran"))
        return -1;
    int count = 0;
    while (count < most && cq->taken != cq->added)
        completions[count++] = cq->completions[cq->taken++ % KEPT_COMPLETIONS];
    return count;
}

int nic_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    CALL_NAMED("ibv_req_notify_cq");
    if (nic_owns(&call, cq, KIND_CQ))
        ((struct cq *)cq)->armed = !solicited_only;
    return call.error;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **result, void **cq_context)
{
    eventfd_t one;
    if (eventfd_read(channel->fd, &one))
        return -1;
    UNFAILING_CALL;
    for (struct cq *cq = NULL; (cq = nic_next(cq, KIND_CQ));) {
        if (cq->public.channel == channel && cq->events_raised) {
            cq->events_raised--;
            cq->events_unacknowledged++;
            *result = &cq->public;
            *cq_context = cq->public.cq_context;
            return 0;
        }
    }
    nic_need(&call, false, EAGAIN);
    return -1;
}

void ibv_ack_cq_events(struct ibv_cq *public, unsigned count)
{
    UNFAILING_CALL;
    struct cq *cq = (struct cq *)public;
    if (nic_owns(&call, cq, KIND_CQ) && nic_rule(&call, count <= cq->events_unacknowledged, "no such event was taken"))
        cq->events_unacknowledged -= count;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
    CALL;
    nic_owns(&call, pd, KIND_PD);
    nic_rule(&call, init->attr.max_wr >= 1 && init->attr.max_wr <= MAX_QUEUE, "max_wr is out of range");
    nic_rule(&call, init->attr.max_sge >= 1 && init->attr.max_sge <= MAX_SGE, "max_sge is out of range");
    struct ibv_srq *srq = nic_new(&call, KIND_SRQ, sizeof *srq);
    if (srq) {
        *srq = (struct ibv_srq){.context = pd->context, .srq_context = init->srq_context, .pd = pd};
        nic_depend(srq, pd);
    }
    return srq;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    CALL;
    if (nic_may_destroy(&call, srq, KIND_SRQ))
        nic_delete(srq);
    return call.error;
}
