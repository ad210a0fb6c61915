// A PUT: planned as one request or as parts, proved safe, loaded, sent, and handed back to HTTP if need be.
#pragma once

#include "core/transfer/body.h"
#include "core/transfer/probe.h"
#include "core/transfer/source.h"

// A stretch of the payload on its way into registered memory.
struct load {
    uint64_t offset, length, done;
    struct region *region;
    bool in_place; // the region holds the whole payload already, so only the CRC is left to do
    bool wants_crc, finished;
    uint64_t crc;
};

enum upload_phase { UPLOAD_PLANNING, UPLOAD_PROBING, UPLOAD_LOADING, UPLOAD_SENDING, UPLOAD_REPAIRING, UPLOAD_SPLIT };

struct upload {
    struct transfer *transfer;
    enum upload_phase phase;
    struct body body;
    struct source source;
    micros began;

    struct region *direct; // the program's own buffer, registered
    bool direct_failed;
    struct region *copy; // of the payload from its first byte: all of it, or a split upload's first part
    bool copy_is_whole;
    enum reason no_single, no_split; // why that way is closed

    struct probe probe;
    struct load load;
    struct piece piece;
    struct text empty_etag;
    struct leg look; // at the object, around a repair
    struct split *split;
    enum reason suspicion; // a refusal that was about the token, if the program's own request succeeds
};

enum step upload_step(struct upload *upload);
// Takes NULL.
void upload_free(struct upload *upload);

// Loads a cache-friendly amount more.
enum fill load_advance(struct upload *upload, struct load *load);
// Points a piece at what was loaded.
void load_describe(const struct upload *upload, const struct load *load, struct piece *piece);
// The value of the program's checksum, once the whole payload is loaded. NULL if its trailer is missing.
const char *upload_checksum(const struct upload *upload);
enum step upload_leave_to_original(struct upload *upload, enum reason reason);
// Gives the program this response, without any checksum that it did not send.
void upload_answer(struct upload *upload, struct leg *leg);

// A PutObject as a multipart upload.
enum reason split_open(struct upload *upload);
enum step split_step(struct upload *upload);
void split_free(struct upload *upload);

// Puts the payload over an object that a proved server has emptied.
enum step repair_start(struct upload *upload, const char *empty_etag);
enum step repair_step(struct upload *upload);
// Ends a transfer that has failed. If a token PutObject is unaccounted for, first sees whether it emptied the object.
enum step repair_look_back(struct upload *upload);
