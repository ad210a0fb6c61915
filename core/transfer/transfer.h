// A large PUT or GET as a state machine. It never blocks: its driver makes the HTTP requests, calls the program's
// callbacks, and steps it whenever something has happened.
#pragma once

#include "core/buffer/buffer.h"
#include "core/s3/bucket.h"
#include "core/s3/dialect.h"
#include "core/transfer/leg.h"

struct driver;
struct driver_calls {
    bool (*leg_start)(struct driver *driver, struct leg *leg);
    void (*leg_resume)(struct driver *driver, struct leg *leg);
    // Stops the leg if it is running, and frees its wire.
    void (*leg_release)(struct driver *driver, struct leg *leg);
    // Asks the program for body bytes. None means that the body has ended.
    enum flow (*read)(struct driver *driver, char *into, size_t room, size_t *count);
    // Makes this leg's response the program's, taking it and the wire from the leg.
    void (*answer)(struct driver *driver, struct leg *leg);
    // Gives the program body bytes, after the head. NULL stands for bytes that are already in its own buffer.
    enum flow (*write)(struct driver *driver, const char *bytes, size_t length, size_t *taken);
};
struct driver {
    const struct driver_calls *calls;
};

// The program's request.
struct original {
    struct target target;
    struct headers headers;     // with those that libcurl would add and a program might sign
    const char *libcurl_key_id; // set if libcurl signs
    uint64_t length;            // of an upload's payload
    bool decodes;               // libcurl would undo a Content-Encoding
    struct buffer_use *buffer;  // the program's own memory, in place of its callback
    uint64_t buffer_size;
    bool buffer_on_device;
    bool buffer_is_kept; // named beyond this transfer, so its registration is paid for once
};

enum step {
    STEP_WAIT,      // for a leg, for the program to resume, or until `wake`
    STEP_AGAIN,     // there is more to do at once
    STEP_COMMITTED, // the program's own request, which was being held, is needed no more
    STEP_ORIGINAL,  // the program's own request is to run, or to run on
    STEP_DONE,
};

enum failure {
    FAILURE_NONE,
    FAILURE_STOPPED, // the driver stopped it, and knows why
    FAILURE_LEG,     // with `leg_error` and `message`
    FAILURE_CUT,     // the rest of the object is not to be had
    FAILURE_BODY,    // the program's body was not what it had declared
    FAILURE_BUFFER,
    FAILURE_MEMORY,
    FAILURE_REQUIRED,
};

struct transfer {
    struct original original;
    struct driver *driver;
    struct bucket *bucket;
    const struct dialect *dialect;
    struct grant grant;
    struct signer *signer;
    struct text address; // the URL without its query
    size_t path_start;
    struct download *download;
    struct upload *upload;
    micros deadline; // the program's time-out, set by the driver
    micros cancelled_at;

    // For the driver to read.
    micros wake;
    enum reason reason; // the first that put payload on HTTP
    const char *detail;
    uint64_t rdma_bytes;
    uint64_t loaded; // bytes of the program's own buffer that an upload has got through
    unsigned requests;
    enum failure failure;
    int leg_error;
    char message[MESSAGE_SIZE];
    bool undecided;   // with STEP_ORIGINAL: the program's own response may yet be taken over
    bool must_replay; // with STEP_ORIGINAL: something wrong may be stored, so HTTP goes ahead even if RDMA is required
};

bool rdma_is_required(void);
// Why a transfer is not even to be opened now, or REASON_NONE.
enum reason transfer_screen(struct bucket *bucket, const struct target *target);
// Takes the original's headers, whatever the outcome. The target's URL must outlive the transfer.
enum reason transfer_open(struct original *original, struct bucket *bucket, struct driver *driver,
                          struct transfer **opened);

// Exactly one of these starts it.
enum reason transfer_upload(struct transfer *transfer);
enum reason transfer_download_range(struct transfer *transfer, const struct extent *range);
enum reason transfer_download_whole(struct transfer *transfer, uint64_t likely_size);
enum reason transfer_take_over(struct transfer *transfer, const struct text *head);

enum step transfer_step(struct transfer *transfer);
// Revokes its keys. It must still be stepped to STEP_DONE, since it may have to tidy up on the server, for a bounded
// time.
void transfer_cancel(struct transfer *transfer);
// After an upload's STEP_ORIGINAL: the bytes already read from the program, exactly as they came. 0 at their end.
size_t transfer_replay(struct transfer *transfer, uint64_t offset, char *into, size_t room);
// The status of the program's own request shows whether a refusal was about the token.
void transfer_original_ended(struct transfer *transfer, long status);
// Takes NULL.
void transfer_close(struct transfer *transfer);
