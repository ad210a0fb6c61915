// What the headers of an upload say about its body: its framing, and which checks the program has asked for.
#pragma once

#include "core/base/reason.h"
#include "core/checksum/checksum.h"
#include "core/s3/headers.h"

struct body {
    bool framed;          // aws-chunked
    char checksum[40];    // the name of the program's checksum header or trailer; empty if none
    bool checksum_trails; // its value comes after the payload
    enum crc_kind crc;    // the program's, if it is a CRC; otherwise the one that we would add
    bool checksum_is_crc;
    char hash[CHECKSUM_TEXT_SIZE]; // the payload hash, respelt for x-amz-checksum-sha256; empty if it is unsigned
    char md5[CHECKSUM_TEXT_SIZE];  // Content-MD5; empty if none
    bool conditional;
};

// Also takes aws-chunked out of Content-Encoding. Call it once the program's signature has been checked.
enum reason body_describe(struct headers *headers, struct body *body, const char **detail);
// Whether a multipart upload can make every check that the program asked for.
bool body_can_be_split(const struct body *body);
// Whether the program has left the payload unchecked.
bool body_is_unchecked(const struct body *body);
