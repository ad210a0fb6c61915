// What the parts of the state machine share.
#pragma once

#include "core/transfer/transfer.h"

#include <sys/param.h>

// Which of the program's headers a leg carries.
enum carry {
    CARRY_ALL,      // it stands in for the program's request
    CARRY_CREATION, // those that describe the object, for CreateMultipartUpload
    CARRY_ACCESS,   // only those that open the object: session, payer, customer key
    CARRY_IDENTITY, // the same, without the customer key
};

// Readies a leg, fresh or used, for a new request.
void leg_prepare(struct transfer *transfer, struct leg *leg, enum leg_method method, enum carry carry);
void leg_add_token(struct transfer *transfer, struct leg *leg, const struct ticket *ticket);
void leg_add_range(struct leg *leg, uint64_t first, uint64_t end);
// Signs and starts it. If that fails the leg is done at once, with LEG_NOT_SENT. `query` may be NULL.
void leg_send(struct transfer *transfer, struct leg *leg, const struct text *query);
void leg_free(struct transfer *transfer, struct leg *leg);
// Hands the leg's response to the program, without its RDMA headers.
void leg_answer(struct transfer *transfer, struct leg *leg);

// Counts tries of one request, and spaces them out.
struct retry {
    unsigned failures, waits;
    micros not_before;
};
// Each says whether another try is allowed.
bool retry_after_failure(struct retry *retry, unsigned most_tries);
bool retry_after_wait(struct retry *retry);
// For a request that nothing else can stand in for. It sits out a 503 for much longer.
bool retry_after_leg(struct retry *retry, const struct leg *leg);
// False while the wait lasts, and then the transfer is woken when it ends.
bool retry_is_due(struct transfer *transfer, const struct retry *retry);

void transfer_wake_at(struct transfer *transfer, micros when);
// Records why payload goes by HTTP, unless a reason is known already.
void transfer_explain(struct transfer *transfer, enum reason reason);
void transfer_fail(struct transfer *transfer, enum failure failure);
void transfer_fail_as_leg(struct transfer *transfer, const struct leg *leg);
bool transfer_has_temporary_credential(const struct transfer *transfer);
// The most requests that this transfer may have in flight, beside all the others in the process.
unsigned transfer_depth(struct transfer *transfer, unsigned wanted);
// Why this call is not to carry a token now, or REASON_NONE.
enum reason why_resting(struct bucket *bucket, enum api api);
bool needs_proof(const struct bucket *bucket, const struct target *target);
