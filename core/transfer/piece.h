// The payload of one PutObject or UploadPart: offered by token, and stored only on positive evidence.
#pragma once

#include "core/checksum/checksum.h"
#include "core/transfer/machine.h"

enum piece_state {
    PIECE_IDLE,
    PIECE_WAITING, // to be sent when its retry is due
    PIECE_FLYING,
    PIECE_CHECKING, // the reply leaves the length open, so the store is asked what it holds
    PIECE_STORED,
    PIECE_UNSTORED,
};

struct piece {
    // Set by the owner.
    struct transfer *transfer;
    struct region *region;
    size_t at; // in the region
    uint64_t length;
    bool in_buffer; // the region is the program's own memory
    enum carry carry;
    struct span upload_id; // as a URL spells it; empty for a PutObject
    uint64_t part_number;
    const char *checksum_header; // NULL for none
    char checksum[2 * CHECKSUM_TEXT_SIZE];
    bool checksum_is_optional; // we added it, so a server that refuses it is asked again without
    const char *repaired_etag; // over HTTP: the only object that it may replace

    enum piece_state state;
    bool over_http;
    enum verdict verdict;
    enum reason reason;    // why it is unstored
    bool may_be_misstored; // the server reported a success that was not confirmed, or went silent
    bool emptied;          // and what it stored is known to be empty
    bool pushed_back;      // by a 503, since the owner last looked
    bool dropped_checksum;
    struct ticket ticket;
    struct leg leg, check;
    struct retry retry;
};

void piece_send(struct piece *piece);
void piece_send_over_http(struct piece *piece);
// Returns whether anything changed.
bool piece_advance(struct piece *piece);
// Revokes its key if a request is out. It can be set up and sent again.
void piece_stop(struct piece *piece);
const char *piece_etag(const struct piece *piece);
bool piece_etag_is_md5(const struct piece *piece, const char *md5);
// Whether the fabric, rather than the server's will, kept it from being stored.
bool piece_met_fabric_fault(const struct piece *piece);
