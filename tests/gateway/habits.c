#include "tests/gateway/habits.h"

static const struct habits dialects[] = {
    [CUOBJ] = {"cuobj", CUOBJ, {400, "InvalidRDMAToken"}, .failure = {500, "RDMATransferFailed"}},
    [CUOBJ_SUFFIX] = {"cuobj-suffix", CUOBJ_SUFFIX, {400, "InvalidRDMAToken"}, .failure = {500, "RDMATransferFailed"}},
    [DELL] = {"dell", DELL, {400, "InvalidArgument"}, {500, "InternalError"}, .switched_off = {501, "NotImplemented"}},
    [RC] = {"rc", RC, {400, "InvalidArgument"}, .failure = {502, "RdmaTransferFailed"}},
};

// What a personality leaves out comes from the gateway's dialect.
static const struct habits personalities[] = {
    {
        .name = "noobaa",
        .bad_token = {400, "S3InvalidRdmaToken"},
        .failure = {500, "S3RdmaIoError"},
        .switched_off = {501, "S3RdmaNotSupported"},
        .overflow = OVERFLOW_IS_CUT,
        .no_suffix = true,
        .checks_agent = true,
        .ignores_checksums = true,
    },
    {
        .name = "versitygw",
        .bad_token = {400, "InvalidArgument"},
        .failure = {500, "InternalError"},
        .too_large = {500, "InternalError"},
        .switched_off = {501, "NotImplemented"},
        .largest = GIB,
        .ranged_reply_is_200 = true,
        .empty_get_is_plain = true,
        .refuses_parts = true,
    },
    {
        .name = "ceph",
        .bad_token = {400, "InvalidArgument"},
        .failure = {500, "InternalError"},
        .too_large = {503, "ServiceUnavailable"},
        .switched_off = {500, "InternalError"},
        .largest = 8 * MIB,
        .buffers = 128,
        .overflow = OVERFLOW_IS_WRITTEN,
    },
    {.name = "aistor", .no_put_count = true, .refuses_unchecked_parts = true},
    {.name = "aistor-june", .no_put_reply = true, .no_put_count = true, .refuses_unchecked_parts = true},
    {
        .name = "flashblade",
        .bad_token = {400, "InvalidRDMAToken"},
        .switched_off = {400, "InvalidRequest"},
        .no_suffix = true,
        .refuses_tls = true,
        .hides_checksums = true,
    },
    {.name = "versitygw-v3", .dialect = RC, .too_large = {400, "InvalidRequest"}, .largest = GIB},
};

static enum dialect spoken;

bool habits_set_dialect(const char *name)
{
    for (spoken = 0; spoken < COUNT(dialects); spoken++)
        if (same(name, dialects[spoken].name))
            return true;
    return false;
}

static void inherit(struct refusal *refusal, struct refusal from)
{
    if (!refusal->status)
        *refusal = from;
}

const struct habits *habits_of(struct pool *pool, const char *personality)
{
    for (size_t i = 0; i < COUNT(personalities); i++) {
        if (!same(personality, personalities[i].name))
            continue;
        struct habits *habits = pool_alloc(pool, sizeof *habits);
        *habits = personalities[i];
        if (habits->dialect != RC)
            habits->dialect = habits->no_suffix && spoken == CUOBJ_SUFFIX ? CUOBJ : spoken;
        const struct habits *base = &dialects[habits->dialect];
        inherit(&habits->bad_token, base->bad_token);
        inherit(&habits->failure, base->failure);
        inherit(&habits->switched_off, base->switched_off);
        return habits;
    }
    return &dialects[spoken];
}
