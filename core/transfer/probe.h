// Finds out, with tiny parts that harm no object, whether a bucket speaks the dialect and checks a SHA-256.
#pragma once

#include "core/transfer/multipart.h"
#include "core/transfer/piece.h"

struct probe {
    struct transfer *transfer;
    bool wants_proof, wants_hash_check;
    enum reason reason; // the outcome

    enum { PROBE_IDLE, PROBE_OPENING, PROBE_PROVING, PROBE_HASHING, PROBE_CLOSING } phase;
    struct multipart multipart; // unused beside the program's own UploadPart, which then overwrites the probe's
    struct piece piece;
};

// Called again after every event until STEP_DONE. What it learns goes to the bucket. Winds down if the transfer fails.
enum step probe_step(struct probe *probe);
void probe_free(struct probe *probe);
