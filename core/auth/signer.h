// Signs our requests as the identity that signed the program's, and only once its signature has been reproduced.
#pragma once

#include "core/base/reason.h"
#include "core/s3/headers.h"

// A request as it goes on the wire.
struct signed_request {
    const char *method;
    const char *path;        // percent-encoded as sent
    const char *query;       // as sent, without '?'; "" if none
    struct headers *headers; // Host included; entries with a NULL value are not sent
};

struct signer;

// Reads the request's Authorization header, finds the secret and recomputes the signature.
// It may load libcrypto, so hold no process-wide lock. A request that a server would refuse for its date or for an
// unsigned x-amz-* header gets REASON_SIGNATURE.
enum reason signer_open(const struct signed_request *request, struct signer **signer);
// Sets x-amz-date to now, by the program's clock, and sets Authorization. Signs Host, x-rdma-info, every x-amz-*
// header, and whichever others the program signed, except Content-Length. The payload hash is the request's
// x-amz-content-sha256, or that of no bytes. One thread at a time may use a signer.
bool signer_sign(struct signer *signer, struct signed_request *request);
const char *signer_key_id(const struct signer *signer);
// Wipes the key. Takes NULL.
void signer_close(struct signer *signer);
