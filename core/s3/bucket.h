// What has been learnt about one bucket of one endpoint, as reached by one route. Any thread may use it.
#pragma once

#include "core/base/process.h"
#include "core/fabric/fabric.h"
#include "core/s3/target.h"

// What a server may refuse, and is then not asked again for a while. The first three are the calls of enum api.
enum facet {
    FACET_GET = API_GET_OBJECT,
    FACET_PUT = API_PUT_OBJECT,
    FACET_PART = API_UPLOAD_PART,
    FACET_MULTIPART,  // uploads of our own
    FACET_ADDED_CRC,  // a checksum that the program did not send
    FACET_HASH_CHECK, // checking x-amz-checksum-sha256 against RDMA data
    FACET_MD5_ETAG,   // an MD5 as a part's ETag
    FACET_COUNT
};

struct rest {
    micros until, period;
    enum reason reason;
    uint64_t party; // whom it concerns; 0 is everyone
};

struct bucket {
    struct peer *peer;
    _Atomic bool proved;      // it has confirmed an RDMA UploadPart
    _Atomic bool discredited; // it has ignored a token since, so ;trusted no longer stands in for the proof
    _Atomic bool checks_hash;
    _Atomic uint64_t largest_confirmed;
    _Atomic uint64_t recent_sizes[2]; // of whole objects downloaded, newest first; 0 for none
    _Atomic micros delay; // about the least that the server has taken lately, apart from moving bytes; 0 if unknown

    // Private.
    _Atomic unsigned unfilled_ranges; // in a row
    struct rest rests[FACET_COUNT];
    uint64_t cap;
    micros cap_until, narrow_until;
    unsigned narrow_depth;
};

// NULL if it is unknown and `create` is false, or without memory. A bucket stays until it is put back.
struct bucket *bucket_get(const struct target *target, bool create);
// Takes NULL.
void bucket_put(struct bucket *bucket);

// Why this is not to be tried now, or REASON_NONE.
enum reason bucket_resting(struct bucket *bucket, enum facet facet, uint64_t party);
// Each rest in a row lasts twice as long as the one before. REASON_IGNORED also withdraws the proof.
void bucket_rest(struct bucket *bucket, enum facet facet, uint64_t party, enum reason reason);
void bucket_served(struct bucket *bucket, enum facet facet);

// The largest upload worth offering in one request.
uint64_t bucket_cap(struct bucket *bucket);
void bucket_set_cap(struct bucket *bucket, uint64_t cap);

// Back-pressure: halves the requests in flight, which then widen again by one at a time.
void bucket_narrow(struct bucket *bucket, unsigned in_flight);
unsigned bucket_depth(struct bucket *bucket, unsigned wanted);

void bucket_note_size(struct bucket *bucket, uint64_t size);
// The smaller of its last two objects; 0 if that is small.
uint64_t bucket_likely_size(const struct bucket *bucket);
// False if that is 0 for every bucket. It takes no lock.
bool buckets_expect_large(void);
bool bucket_sizes_vary(const struct bucket *bucket);
// `filled`: the response to a large closed range was as long as that range.
void bucket_note_range(struct bucket *bucket, bool filled);
// Whether its ranges have lately been a mere upper bound, on objects that are shorter or missing.
bool bucket_ranges_overshoot(const struct bucket *bucket);
void bucket_note_delay(struct bucket *bucket, micros delay);
