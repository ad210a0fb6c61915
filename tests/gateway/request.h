// One S3 request and its reply, free of the HTTP library. Each is served from start to end by one thread.
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "tests/gateway/faults.h"
#include "tests/gateway/token.h"
#include "tests/gateway/util.h"

#define UNKNOWN_LENGTH UINT64_MAX

// A reply's body that is not held as text. It lives as long as its request.
struct stream {
    // Points at up to `most` more bytes, valid until the next call. Returns their count, 0 at the end, -1 on failure.
    ssize_t (*next)(struct stream *stream, size_t most, const char **bytes);
    int file; // -1, or a file that holds the whole body
    uint64_t file_offset;
};

struct reply {
    unsigned status; // 0 until there is a reply
    struct field *headers;
    uint64_t length;
    const char *text;
    struct stream *stream;
    bool drop;       // reset the connection instead
    const char *raw; // send this instead of HTTP, and close
};

struct request {
    struct pool pool;
    const char *method, *target; // as sent
    struct field *headers;
    uint64_t length; // of the payload that the back end is given
    bool tls;
    bool own; // made by the gateway, not by a client
    uint64_t connection;

    const char *path, *bucket, *key; // decoded; empty where there is none
    struct field *query;
    enum op op;

    const char *token_text; // of any dialect
    bool by_rdma;           // the token is being honoured
    bool declined_inline;   // the object follows in the body, beside a reply header that says so
    struct token token;
    struct hits hits;
    const struct habits *habits;

    uint64_t http_bytes, rdma_bytes; // taken from the client's body; moved by RDMA
    unsigned in_flight;              // requests of its kind being served when it came, itself included
    bool settled;                    // written to the log
    const char *control_body;
    void *backend_state;
    struct reply reply;
};

// Where objects live. Any step may set the reply, and then only `release` follows; `finish` always does.
struct backend {
    void (*begin)(struct request *request);
    void (*write)(struct request *request, const char *bytes, size_t length);
    void (*finish)(struct request *request);
    void (*release)(struct request *request);
};
extern const struct backend *backend;

struct request *request_new(const char *target);
void request_parse(struct request *request); // once the method and headers are in
void request_free(struct request *request);
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);
uint64_t request_number(const struct request *request, const char *parameter, uint64_t otherwise);

// An S3 error.
struct refusal {
    unsigned status;
    const char *code;
};

// Each of these three starts the reply afresh. reply_error returns false, for the convenience of checks.
void reply_empty(struct request *request, unsigned status);
void reply_text(struct request *request, unsigned status, const char *type, const char *text);
bool reply_error(struct request *request, unsigned status, const char *code, const char *message);
void reply_header(struct request *request, const char *name, const char *value); // nothing if value is NULL
bool reply_succeeded(const struct request *request);
ssize_t reply_read(struct request *request, char *buffer, size_t length); // from the stream; short only at its end

// A 200 whose XML is written to `out` between the two calls.
struct document {
    FILE *out;
    const char *root;
    char *text;
    size_t length;
};
void document_open(struct document *document, const char *root);
void document_reply(struct document *document, struct request *request);
