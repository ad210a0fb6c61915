// A multipart upload of our own, which is never left open.
#pragma once

#include "core/checksum/checksum.h"
#include "core/transfer/machine.h"

enum multipart_state {
    MULTIPART_NONE,
    MULTIPART_ASKING, // whether the key may abort an upload
    MULTIPART_CREATING,
    MULTIPART_OPEN,
    MULTIPART_COMPLETING,
    MULTIPART_VERIFYING, // whether a Complete whose reply was lost did its work
    MULTIPART_ABORTING,
};

struct multipart {
    struct transfer *transfer;
    const struct crc_names *crc; // of its parts and of the whole object; may be NULL
    bool is_probe;

    enum multipart_state state;
    enum reason reason; // why it could not be opened
    struct text id;     // as a URL spells it
    struct text parts;  // the body of Complete
    char whole_crc[CHECKSUM_TEXT_SIZE];
    bool may_be_complete; // a Complete has ended without saying that it failed
    struct leg leg, check;
    struct retry retry;
};

// Each of these is called again after every event, until it returns STEP_DONE.
// Opened if `reason` is then REASON_NONE.
enum step multipart_open(struct multipart *multipart);
// Completed if it is then MULTIPART_NONE, and the leg holds the response that a PutObject would have had.
enum step multipart_complete(struct multipart *multipart);
// Aborts whatever has been opened or is being opened.
enum step multipart_close(struct multipart *multipart);

struct span multipart_id(const struct multipart *multipart);
// In ascending order.
void multipart_add_part(struct multipart *multipart, uint64_t number, const char *etag, const char *checksum);
void multipart_free(struct multipart *multipart);
