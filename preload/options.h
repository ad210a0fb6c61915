// What the program has set on a handle, as far as it bears on a transfer. libcurl has no way to read it back.
#pragma once

#include "core/buffer/buffer.h"
#include "shims/libcurl.h"

#include <stdio.h>

// The argument of curl_easy_setopt. Which member holds it follows from the option's number.
union option_value {
    long number;
    curl_off_t offset;
    void *pointer;
};

// As libcurl keeps it: the last option to name a method wins.
enum method { METHOD_GET, METHOD_HEAD, METHOD_PUT, METHOD_POST, METHOD_FORM };

enum option_string {
    STRING_URL,
    STRING_CUSTOM_METHOD,
    STRING_RANGE,
    STRING_SIGNING, // CURLOPT_AWS_SIGV4
    STRING_USER,    // without any password
    STRING_ROUTE,   // this and the rest decide which server a name leads to
    STRING_COUNT = STRING_ROUTE + 8
};

// Before this version curl_easy_duphandle loses the value of CURLOPT_AWS_SIGV4, and the copy signs with defaults.
enum { COPIES_SIGNING_OPTION = 0x080000 };

// A copy of the program's bytes, shared between a handle and its duplicates.
struct copied_fields;

struct options {
    const char *strings[STRING_COUNT]; // NULL where unset
    unsigned strings_kept;             // a bit for each that has memory of its own
    CURLU *parsed_url;
    long port;
    const struct curl_slist *headers, *connect_to;
    struct curl_slist *resolve; // our copy: libcurl reads the program's once, and it may be freed after that

    enum method method;
    bool no_body;          // which makes a HEAD of any method
    bool upload_was_asked; // an old libcurl goes on uploading after a later option has chosen POST
    curl_off_t upload_size, fields_size;
    const char *fields;
    struct copied_fields *copied_fields;
    struct buffer *buffer;
    void *buffer_data;

    curl_write_callback write, header;
    curl_read_callback read;
    curl_seek_callback seek;
    curl_xferinfo_callback transfer_info;
    curl_progress_callback progress;
    curl_debug_callback debug;
    curl_sockopt_callback sockopt;
    curl_ssl_ctx_callback ssl_context;
    void *write_data, *header_data, *read_data, *seek_data, *progress_data, *debug_data, *sockopt_data,
        *ssl_context_data;
    bool has_write_data, has_read_data;
    char *error_buffer;
    FILE *error_stream;

    long timeout_ms, low_speed_limit;
    bool libcurl_signs, verbose, shows_progress, head_in_body, fails_on_error, decodes, has_default_protocol;
    uint32_t obstacles; // a bit for each option that is set and that legs could not honour
    int unknown_option; // one newer than any that we know; -1 if an option could not be recorded

    char short_url[240]; // last, since it needs no clearing
};

void options_init(struct options *options);
// Records an option that libcurl has accepted.
void options_record(struct options *options, const struct libcurl *curl, CURLoption option, union option_value value);
// Keeps the copy that CURLOPT_COPYPOSTFIELDS asks for ourselves, where we can reach it. NULL if libcurl is to keep it.
const char *options_copy_fields(struct options *options, const char *fields);
// `copy` is usable even if this fails.
bool options_copy(struct options *copy, const struct options *options, const struct libcurl *curl);
void options_free(struct options *options, const struct libcurl *curl);

// Give `easy` the program's callback and its pointer.
void options_restore_write(const struct options *options, const struct libcurl *curl, CURL *easy);
void options_restore_header(const struct options *options, const struct libcurl *curl, CURL *easy);

// The option that rules out RDMA, or 0. With `leading`, also one that only the program's own request can honour.
int options_obstacle(const struct options *options, bool leading);
// Whether any handle has pinned a configured endpoint's name with CURLOPT_RESOLVE.
bool options_pin_endpoints(void);
