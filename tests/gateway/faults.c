#include "tests/gateway/faults.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "tests/gateway/habits.h"

#define BIT(op) (1U << (op))
#define UPLOADS (BIT(OP_PUT) | BIT(OP_PART))
#define TRANSFERS (BIT(OP_GET) | UPLOADS)
#define ALL_OPS (BIT(OP_COUNT) - 1)

enum value_type { NO_VALUE, NUMBER, TEXT };

struct kind {
    const char *name;
    unsigned ops;   // that it meets unless op= says otherwise
    bool plain_too; // it also meets transfers that have no token, unless on= says otherwise
    enum value_type type;
    const char *value;                  // the default; NULL if one must be given
    const char *values;                 // the choices, where they are fixed
    const char *key, *option, *options; // its own key, with the default and the choices
    bool directory_only;
};

static const struct kind kinds[FAULT_COUNT] = {
    [FAULT_DECLINE] = {"decline", .ops = TRANSFERS},
    [FAULT_IGNORE] = {"ignore", .ops = TRANSFERS},
    [FAULT_STATUS] = {"status", TRANSFERS, .type = NUMBER, .key = "code"},
    [FAULT_SLOW_DOWN] = {"slow-down", TRANSFERS, .type = NUMBER, .value = "1"},
    [FAULT_NO_WRITE] = {"no-write", .ops = BIT(OP_GET)},
    [FAULT_SHORT_WRITE] = {"short-write", BIT(OP_GET), .type = NUMBER, .value = "4096"},
    [FAULT_HOLE] = {"hole", BIT(OP_GET), .type = NUMBER, .value = "131072"},
    [FAULT_SHORT_COUNT] = {"short-count", .ops = TRANSFERS},
    [FAULT_SHORT_READ] = {"short-read", .ops = UPLOADS},
    [FAULT_NO_REPLY_HEADER] = {"no-reply-header", .ops = TRANSFERS},
    [FAULT_NO_COUNT] = {"no-count", .ops = TRANSFERS},
    [FAULT_RESET] = {"reset", TRANSFERS, .type = TEXT, .value = "before", .values = "before|after"},
    [FAULT_CUT] = {"cut", BIT(OP_GET), .plain_too = true, .type = NUMBER},
    [FAULT_STALL] = {"stall", TRANSFERS, .type = NUMBER, .key = "when", .option = "before", .options = "before|after"},
    [FAULT_LATE_WRITE] = {"late-write", BIT(OP_GET), .type = NUMBER, .value = "300", .key = "first", .option = "answer",
                          .options = "answer|stall|reset"},
    [FAULT_OVERWRITE] = {"overwrite", .ops = BIT(OP_GET)},
    [FAULT_WEAK_ETAG] = {"weak-etag", BIT(OP_GET) | BIT(OP_HEAD), .plain_too = true},
    [FAULT_NO_ETAG] = {"no-etag", BIT(OP_GET) | BIT(OP_HEAD), .plain_too = true},
    [FAULT_VERSIONED] = {"versioned", ALL_OPS, .plain_too = true},
    [FAULT_NO_ABORT] = {"no-abort", .ops = BIT(OP_ABORT)},
    [FAULT_NO_CHECKSUM_CHECK] = {"no-checksum-check", ALL_OPS, .plain_too = true, .directory_only = true},
    [FAULT_CORRUPT] = {"corrupt", .ops = UPLOADS},
    [FAULT_COMPLETE_ERROR] = {"complete-error", BIT(OP_COMPLETE), .key = "code", .option = "InternalError"},
    [FAULT_EXPIRE] = {"expire", ALL_OPS, .plain_too = true},
    [FAULT_REDIRECT] = {"redirect", TRANSFERS, .type = TEXT, .value = "/_lab/redirected"},
    [FAULT_HUGE_HEADER] = {"huge-header", TRANSFERS, .type = NUMBER, .value = "200000"},
    [FAULT_BAD_REPLY] = {"bad-reply", TRANSFERS, .type = TEXT, .value = "text",
                         .values = "text|overflow|twice|range|body|not-http"},
    [FAULT_DELAY] = {"delay", ALL_OPS, .plain_too = true, .type = NUMBER},
    [FAULT_PERSONALITY] = {"personality", ALL_OPS, .plain_too = true, .type = TEXT, .values = PERSONALITIES},
    [FAULT_FAST_ETAG] = {"fast-etag", UPLOADS, .plain_too = true, .directory_only = true},
    [FAULT_SINK] = {"sink", UPLOADS, .plain_too = true, .directory_only = true},
};

const char *const op_names[OP_COUNT] = {"other",    "get",   "put",        "part",   "head", "create",
                                        "complete", "abort", "list-parts", "delete", "copy"};

struct rule {
    enum fault fault;
    struct hit hit;
    unsigned ops;
    const char *on; // NULL for the fault's default
    uint64_t skip, times, chance, seed;
    unsigned short dice[3];
    struct rule *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool rules_pool;
static struct rule *rules;

const char *fault_name(enum fault fault)
{
    return kinds[fault].name;
}

bool op_takes_token(enum op op)
{
    return BIT(op) & TRANSFERS;
}

static bool parse_ops(char *names, unsigned *ops)
{
    *ops = 0;
    for (const char *name; (name = strsep(&names, "|+"));) {
        unsigned named = same(name, "all") ? ALL_OPS : 0;
        for (unsigned op = 0; op < OP_COUNT; op++)
            named |= same(name, op_names[op]) ? BIT(op) : 0;
        if (!named)
            return false;
        *ops |= named;
    }
    return true;
}

static bool parse_selector(struct rule *rule, const char *key, char *value)
{
    const struct kind *kind = &kinds[rule->fault];
    if (!value)
        return false;
    if (same(key, "op"))
        return parse_ops(value, &rule->ops);
    if (same(key, "skip"))
        return parse_decimal(value, &rule->skip);
    if (same(key, "times"))
        return parse_decimal(value, &rule->times);
    if (same(key, "chance"))
        return parse_decimal(value, &rule->chance) && rule->chance <= 100;
    if (same(key, "seed"))
        return parse_decimal(value, &rule->seed);
    if (same(key, "on")) {
        rule->on = value;
        return word_in(value, "token|plain|all", '|');
    }
    rule->hit.option = value;
    return same(key, kind->key) && (!kind->options || word_in(value, kind->options, '|'));
}

static bool parse_value(struct rule *rule, const char *value)
{
    const struct kind *kind = &kinds[rule->fault];
    if (kind->type == NO_VALUE)
        return !value;
    rule->hit.value = value ? value : kind->value;
    if (kind->type == TEXT)
        return rule->hit.value && (!kind->values || word_in(rule->hit.value, kind->values, '|'));
    if (!parse_decimal(rule->hit.value, &rule->hit.number))
        return false;
    if (rule->fault == FAULT_HUGE_HEADER)
        return rule->hit.number <= 400000; // what fits in a connection's buffer
    return rule->fault != FAULT_STATUS || (rule->hit.number >= 200 && rule->hit.number <= 599);
}

static const char *parse_rule(struct rule *rule, char *text, bool upstream)
{
    char *value = strsep(&text, ",");
    const char *name = strsep(&value, "=");
    enum fault fault = 0;
    while (fault < FAULT_COUNT && !same(name, kinds[fault].name))
        fault++;
    if (fault == FAULT_COUNT)
        return "no such fault";
    if (upstream && kinds[fault].directory_only)
        return "it does not work with an upstream server";

    *rule = (struct rule){fault, {.option = kinds[fault].option}, kinds[fault].ops, .times = UINT64_MAX, .chance = 100};
    if (fault == FAULT_OVERWRITE) // once, between the first two windows
        rule->skip = rule->times = 1;
    if (!parse_value(rule, value))
        return "its value is missing or wrong";
    while ((value = strsep(&text, ","))) {
        const char *key = strsep(&value, "=");
        if (!parse_selector(rule, key, value))
            return "a key after the comma is unknown or has a wrong value";
    }
    // The fault is part of the seed, so that two with the same chance do not always strike together.
    rule->dice[0] = fault;
    rule->dice[1] = rule->seed;
    rule->dice[2] = rule->seed >> 16;
    return NULL;
}

const char *faults_set(struct pool *pool, const char *text, bool upstream)
{
    struct pool parsed_pool = {0};
    struct rule *parsed = NULL;
    char *rest = pool_copy(pool, text, strlen(text));
    for (const char *word; (word = strtok_r(rest, " \t\r\n", &rest));) {
        struct rule *rule = pool_alloc(&parsed_pool, sizeof *rule);
        const char *problem = parse_rule(rule, pool_copy(&parsed_pool, word, strlen(word)), upstream);
        if (problem) {
            pool_free(&parsed_pool);
            return pool_format(pool, "fault '%s': %s", word, problem);
        }
        LL_APPEND(parsed, rule);
    }
    pthread_mutex_lock(&lock);
    pool_free(&rules_pool);
    rules_pool = parsed_pool;
    rules = parsed;
    pthread_mutex_unlock(&lock);
    return NULL;
}

bool faults_include(enum fault fault)
{
    const struct rule *rule;
    pthread_mutex_lock(&lock);
    LL_SEARCH_SCALAR(rules, rule, fault, fault);
    pthread_mutex_unlock(&lock);
    return rule;
}

static bool concerns(const struct rule *rule, enum op op, bool has_token)
{
    if (!(rule->ops & BIT(op)))
        return false;
    if (rule->on)
        return same(rule->on, "all") || same(rule->on, "token") == has_token;
    return has_token || kinds[rule->fault].plain_too || !op_takes_token(op);
}

static bool strikes(struct rule *rule)
{
    if (rule->skip) {
        rule->skip--;
        return false;
    }
    return rule->hit.ordinal < rule->times && (uint64_t)nrand48(rule->dice) % 100 < rule->chance;
}

void faults_select(struct pool *pool, enum op op, bool has_token, struct hits *hits)
{
    pthread_mutex_lock(&lock);
    for (struct rule *rule = rules; rule; rule = rule->next) {
        if (!concerns(rule, op, has_token) || !strikes(rule))
            continue;
        // A copy, since the rules may be replaced while the request is served.
        struct hit *hit = pool_alloc(pool, sizeof *hit);
        *hit = rule->hit;
        hit->value = hit->value ? pool_format(pool, "%s", hit->value) : NULL;
        hit->option = hit->option ? pool_format(pool, "%s", hit->option) : NULL;
        rule->hit.ordinal++;
        if (!hits->of[rule->fault])
            hits->of[rule->fault] = hit;
    }
    pthread_mutex_unlock(&lock);
}
