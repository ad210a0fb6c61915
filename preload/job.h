// One transfer of the program's, from the moment that it starts until the handle starts another.
#pragma once

#include "core/transfer/transfer.h"
#include "preload/handle.h"

enum job_phase {
    JOB_ORIGINAL, // libcurl runs the program's handle
    JOB_HELD,     // its response waits while the first window is tried
    JOB_OURS,     // the program's handle is idle, and the state machine runs
    JOB_DONE,
};

// What we have changed on the program's handle, and must put back.
enum {
    CHANGED_RECEIVING = 1 << 0,
    CHANGED_SENDING = 1 << 1,
    CHANGED_VOICE = 1 << 2, // progress, verbosity and the error buffer
    CHANGED_TIMEOUT = 1 << 3,
    CHANGED_BODY = 1 << 4, // its size
    CHANGED_PROGRESS = 1 << 5,
};

// The program's own memory, in place of a callback.
struct memory {
    struct buffer *buffer;
    struct buffer_use *use;
    uint64_t size, position;
    bool on_device;
    bool is_fields; // CURLOPT_POSTFIELDS, not S3SHUNT_OPT_BUFFER
};

// What exists only once a transfer has been opened, or has failed in our hands.
struct shunt {
    struct driver driver;
    struct job *job;
    struct transfer *transfer;
    struct loop *loop;
    struct wire *wires;
    micros wake, last_turn;
    unsigned epoch;

    // What getinfo answers, where libcurl's handle does not know.
    bool answers;      // we have run the transfer, or the rest of it
    bool has_own_head; // libcurl's handle never saw the response
    CURL *witness;     // the leg that did
    CURL *blank;       // one that has run nothing, to stand in for it until then
    struct response response;
    size_t head_lines_given, body_given, head_size, request_size;
    bool line_is_half_given, head_is_given, continues;
    uint64_t received, sent, progress_floor;
    int64_t receive_total;
    micros duration;
    struct text effective_url;
    struct curl_header header, next_header;
    micros meter_drawn;

    char message[CURL_ERROR_SIZE];
    CURLMsg completion;
    bool notified;
    struct shunt *prev, *next; // in the multi handle's running or finished list
    struct shunt **list;
};

struct job {
    struct handle *handle;
    enum job_phase phase;
    unsigned changed;
    int paused;      // CURLPAUSE_ bits
    CURLcode result; // once we have decided it
    micros began;

    struct target target;
    struct bucket *bucket;
    bool is_s3, is_whole;  // is_whole: a GET of a whole object
    uint64_t range_length; // of a closed range that could go by RDMA
    int64_t length;        // of an upload as libcurl would read it; -1 if only the callback's end tells
    uint64_t payload;
    struct memory memory;

    // While libcurl runs the program's handle.
    bool may_take_over, insists; // insists: even where it would not pay, to learn whether RDMA works
    bool payload_follows, payload_began, writes_straight;
    bool read_ended, read_past_copy;
    bool began_with_us; // so libcurl may not know of a pause
    struct text head;
    uint64_t replayed;

    enum reason reason;
    const char *detail;
    const struct dialect *dialect;
    uint64_t rdma_bytes;
    unsigned requests;
    struct shunt *shunt;
    char url[];
};

// Looks at a transfer that is about to start. Afterwards handle->job is NULL if it is none of our business.
// False without memory for a transfer that libcurl cannot be left to run alone.
bool job_begin(struct handle *handle);
// The same for a download that has got as far as its first byte without a job.
void job_begin_late(struct handle *handle);
// At the first byte of a large response: holds it if a window is worth trying. Sets the reason if not.
void job_hold(struct job *job, uint64_t length);
// Does what can be done now, for a bounded time, while it is JOB_HELD or JOB_OURS.
void job_turn(struct job *job);
// Blocks until it leaves the phase that it is in.
void job_run(struct job *job);
// When the program's time-out ends it.
micros job_deadline(const struct job *job);
// When it next needs a turn, if none of its sockets stirs.
micros job_wake(const struct job *job);

// Records the first failure, which the transfer will end with.
void job_fail(struct job *job, CURLcode result, const char *format, ...) __attribute__((format(printf, 3, 4)));
void job_fail_as_required(struct job *job);
// libcurl has finished with the program's handle. Returns the result that the program is to see.
CURLcode job_original_ended(struct job *job, CURLcode result);
// Ends it in mid-transfer, waiting only for what must be put right on the server.
void job_abandon(struct job *job);
// Takes NULL. Leaves libcurl's handle alone.
void job_free(struct job *job);

// For job_begin and job_hold.
struct shunt *job_shunt(struct job *job);
void job_close_transfer(struct job *job);
void job_run_original(struct job *job);
void job_finish(struct job *job);
