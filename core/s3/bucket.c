#include "core/s3/bucket.h"

#include "core/s3/dialect.h"

#include <stdatomic.h>
#include <uthash.h>

enum { MOST_BUCKETS = 4096, LONGEST_KEY = 600 };
#define FIRST_REST (2 * SECOND)
#define LONGEST_REST (120 * SECOND)
#define CAP_LIFETIME (600 * SECOND)
#define WIDEN_EVERY (100 * MILLISECOND)

struct entry {
    struct bucket bucket;
    UT_hash_handle hh;
    unsigned users;
    char key[];
};

static struct entry *entries;
static struct peer **peers;         // one for each endpoint setting
static atomic_uint expecting_large; // buckets

// Returns 0 for names that are longer than DNS and S3 allow.
static unsigned make_key(const struct target *target, char key[LONGEST_KEY])
{
    uint64_t fixed[] = {(uintptr_t)target->endpoint, target->route, target->url.https};
    const struct span names[] = {target->url.host, target->host, target->bucket};
    char *end = mempcpy(key, fixed, sizeof fixed);
    for (size_t i = 0; i < COUNT(names); i++) {
        if (names[i].length >= (size_t)(key + LONGEST_KEY - end))
            return 0;
        end = mempcpy(end, names[i].start, names[i].length);
        *end++ = '/';
    }
    return (unsigned)(end - key);
}

static struct peer *peer_of(const struct endpoint_setting *endpoint)
{
    const struct settings *settings = settings_get();
    if (!peers && !(peers = calloc(settings->endpoint_count, sizeof(struct peer *))))
        return NULL;
    struct peer **peer = &peers[endpoint - settings->endpoints];
    if (!*peer)
        *peer = peer_new(endpoint->host);
    return *peer;
}

static void forget_oldest(void)
{
    struct entry *entry = entries;
    while (entry && entry->users > 0)
        entry = entry->hh.next;
    if (entry) {
        expecting_large -= bucket_likely_size(&entry->bucket) > 0;
        HASH_DEL(entries, entry);
        free(entry);
    }
}

static struct entry *add_entry(const struct target *target, const char *key, unsigned length)
{
    if (HASH_COUNT(entries) >= MOST_BUCKETS)
        forget_oldest();
    struct entry *entry = calloc(1, sizeof *entry + length);
    if (entry && (entry->bucket.peer = peer_of(target->endpoint))) {
        memcpy(entry->key, key, length);
        HASH_ADD_KEYPTR(hh, entries, entry->key, length, entry);
        if (entry->hh.tbl)
            return entry;
    }
    free(entry);
    return NULL;
}

struct bucket *bucket_get(const struct target *target, bool create)
{
    char key[LONGEST_KEY];
    unsigned length = make_key(target, key);
    if (length == 0)
        return NULL;
    struct entry *entry;
    lock_take(LOCK_ENDPOINTS);
    HASH_FIND(hh, entries, key, length, entry);
    if (!entry && create)
        entry = add_entry(target, key, length);
    if (entry)
        entry->users++;
    lock_drop(LOCK_ENDPOINTS);
    return (struct bucket *)entry;
}

void bucket_put(struct bucket *bucket)
{
    if (!bucket)
        return;
    lock_take(LOCK_ENDPOINTS);
    ((struct entry *)bucket)->users--;
    lock_drop(LOCK_ENDPOINTS);
}

enum reason bucket_resting(struct bucket *bucket, enum facet facet, uint64_t party)
{
    lock_take(LOCK_ENDPOINTS);
    struct rest rest = bucket->rests[facet];
    lock_drop(LOCK_ENDPOINTS);
    bool applies = rest.until && (!rest.party || rest.party == party) && clock_now() < rest.until;
    return applies ? rest.reason : REASON_NONE;
}

void bucket_rest(struct bucket *bucket, enum facet facet, uint64_t party, enum reason reason)
{
    if (reason == REASON_IGNORED) {
        bucket->discredited = true;
        bucket->proved = false;
        bucket->checks_hash = false;
    }
    micros now = clock_now();
    lock_take(LOCK_ENDPOINTS);
    struct rest *rest = &bucket->rests[facet];
    // Requests that were in flight together count as one refusal.
    if (now >= rest->until || rest->party != party) {
        micros period = rest->period && rest->party == party ? 2 * rest->period : FIRST_REST;
        period = period < LONGEST_REST ? period : LONGEST_REST;
        *rest = (struct rest){now + period, period, reason, party};
    }
    lock_drop(LOCK_ENDPOINTS);
}

void bucket_served(struct bucket *bucket, enum facet facet)
{
    lock_take(LOCK_ENDPOINTS);
    bucket->rests[facet].period = 0;
    lock_drop(LOCK_ENDPOINTS);
}

uint64_t bucket_cap(struct bucket *bucket)
{
    lock_take(LOCK_ENDPOINTS);
    uint64_t cap = bucket->cap && clock_now() < bucket->cap_until ? bucket->cap : TOKEN_LIMIT;
    lock_drop(LOCK_ENDPOINTS);
    return cap;
}

void bucket_set_cap(struct bucket *bucket, uint64_t cap)
{
    lock_take(LOCK_ENDPOINTS);
    bucket->cap = cap;
    bucket->cap_until = clock_now() + CAP_LIFETIME;
    lock_drop(LOCK_ENDPOINTS);
}

void bucket_narrow(struct bucket *bucket, unsigned in_flight)
{
    lock_take(LOCK_ENDPOINTS);
    bucket->narrow_depth = in_flight > 2 ? in_flight / 2 : 1;
    bucket->narrow_until = clock_now() + WIDEN_EVERY;
    lock_drop(LOCK_ENDPOINTS);
}

unsigned bucket_depth(struct bucket *bucket, unsigned wanted)
{
    lock_take(LOCK_ENDPOINTS);
    if (bucket->narrow_depth) {
        micros calm = clock_now() - bucket->narrow_until;
        micros allowed = bucket->narrow_depth + (calm > 0 ? 1 + calm / WIDEN_EVERY : 0);
        wanted = allowed < wanted ? (unsigned)allowed : wanted;
    }
    lock_drop(LOCK_ENDPOINTS);
    return wanted;
}

uint64_t bucket_likely_size(const struct bucket *bucket)
{
    uint64_t last = bucket->recent_sizes[0], before = bucket->recent_sizes[1];
    uint64_t smaller = before && before < last ? before : last;
    return smaller < settings_get()->min_size ? 0 : smaller;
}

bool bucket_sizes_vary(const struct bucket *bucket)
{
    uint64_t before = bucket->recent_sizes[1];
    return before && before != bucket->recent_sizes[0];
}

bool buckets_expect_large(void)
{
    return expecting_large > 0;
}

void bucket_note_size(struct bucket *bucket, uint64_t size)
{
    lock_take(LOCK_ENDPOINTS);
    expecting_large -= bucket_likely_size(bucket) > 0;
    bucket->recent_sizes[1] = bucket->recent_sizes[0];
    bucket->recent_sizes[0] = size ? size : 1;
    expecting_large += bucket_likely_size(bucket) > 0;
    lock_drop(LOCK_ENDPOINTS);
}

void bucket_note_range(struct bucket *bucket, bool filled)
{
    bucket->unfilled_ranges = filled ? 0 : bucket->unfilled_ranges + 1;
}

bool bucket_ranges_overshoot(const struct bucket *bucket)
{
    // One is just the end of an object.
    return bucket->unfilled_ranges > 1;
}

// Falls at once and rises slowly, so that our own queueing is not mistaken for the server's delay.
void bucket_note_delay(struct bucket *bucket, micros delay)
{
    micros known = bucket->delay, risen = known + known / 256 + 1;
    bucket->delay = known && risen < delay ? risen : delay > 0 ? delay : 1;
}
