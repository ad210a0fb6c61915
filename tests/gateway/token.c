#include "tests/gateway/token.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DC_KEY 0xffeeddcc
#define RC_PREFIX "AMD:RC:3:"
#define LARGEST UINT32_MAX

// In a shape, x stands for a hex digit.
#define X8 "xxxxxxxx"
#define X16 X8 X8
#define DESCRIPTOR_SHAPE X16 ":" X8 ":" X8 ":xxxx:xxxxxx:x:" X16 X16
#define SUFFIX_SHAPE ":" X16 ":" X16
#define RC_SHAPE X16 X16 ":xxxx:" X8 ":" X16 ":" X16

const char *token_header(enum dialect dialect)
{
    return dialect == RC ? "x-amz-rc-rdma-token" : dialect == DELL ? "x-rdma-info" : "x-amz-rdma-token";
}

const char *token_find(struct field *headers)
{
    const char *text = NULL;
    for (enum dialect dialect = CUOBJ; dialect <= RC && !text; dialect++)
        text = fields_get(headers, token_header(dialect));
    return text;
}

static bool has_shape(const char *text, const char *shape)
{
    for (; *shape; shape++, text++)
        if (*shape == 'x' ? !isxdigit((unsigned char)*text) : *text != *shape)
            return false;
    return !*text;
}

static uint64_t number_at(const char *text, size_t offset)
{
    return strtoull(text + offset, NULL, 16);
}

static bool parse_descriptor(const char *text, bool suffixed, struct token *token)
{
    if (suffixed
            ? !has_shape(text, DESCRIPTOR_SHAPE SUFFIX_SHAPE) && !has_shape(text, DESCRIPTOR_SHAPE SUFFIX_SHAPE ";")
            : !has_shape(text, DESCRIPTOR_SHAPE))
        return false;
    token->size = number_at(text, 17);
    token->dc = (struct dc_target){.address = number_at(text, 0),
                                   .rkey = number_at(text, 26),
                                   .lid = number_at(text, 35),
                                   .dctn = number_at(text, 40),
                                   .dc_key = DC_KEY};
    if (suffixed && (number_at(text, 82) != token->dc.address || number_at(text, 99) != token->size))
        return false;
    return text[47] == '0' || (text[47] == '1' && parse_hex(text + 49, 32, token->dc.gid));
}

static bool parse_rc(const char *text, struct token *token)
{
    static const uint8_t unknown[16];
    text += starts_with(text, RC_PREFIX) ? strlen(RC_PREFIX) : 0;
    if (!has_shape(text, RC_SHAPE))
        return false;
    token->size = number_at(text, 64);
    token->rc =
        (struct rc_target){.port = number_at(text, 33), .rkey = number_at(text, 38), .address = number_at(text, 47)};
    return parse_hex(text, 32, token->rc.address16) && token->rc.port &&
           memcmp(token->rc.address16, unknown, sizeof unknown) != 0;
}

bool token_parse(enum dialect dialect, const char *text, struct token *token)
{
    token->dialect = dialect;
    bool parsed = dialect == RC ? parse_rc(text, token) : parse_descriptor(text, dialect == CUOBJ_SUFFIX, token);
    return parsed && token->size && token->size <= LARGEST;
}

bool token_move(const struct token *token, bool write, uint64_t offset, void *local, size_t length)
{
    struct token moved = *token;
    moved.dc.address += offset;
    moved.rc.address += offset;
    return token->dialect == RC ? rc_move(&moved.rc, write, local, length) : dc_move(&moved.dc, write, local, length);
}
