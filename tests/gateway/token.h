// Tokens as a server reads them. Nothing here is shared with the code that mints them.
#pragma once

#include "tests/gateway/util.h"
#include "tests/softnic/initiator.h"

enum dialect { CUOBJ, CUOBJ_SUFFIX, DELL, RC };

struct token {
    enum dialect dialect;
    uint64_t size;
    struct dc_target dc;
    struct rc_target rc;
};

const char *token_header(enum dialect dialect);
const char *token_find(struct field *headers); // in any dialect's header
bool token_parse(enum dialect dialect, const char *text, struct token *token);
bool token_move(const struct token *token, bool write, uint64_t offset, void *local, size_t length);
