// One line of a script: NAME=VALUE words that describe a transfer. A tilde in a value stands for a space.
#pragma once

#include <stdbool.h>
#include <stdio.h>

// CHOICE(name, values with the default first, help), TEXT(name, help), NUMBER(name, default, help)
#define SPEC_WORDS(CHOICE, TEXT, NUMBER)                                                                               \
    CHOICE(op, "get|put|part|head", "a part is the only one of a multipart upload")                                    \
    NUMBER(size, 0, "of the object; takes k or m")                                                                     \
    NUMBER(seed, 1, "of the object's bytes; 0 leaves a download unchecked")                                            \
    TEXT(endpoint, "default: AWS_ENDPOINT_URL")                                                                        \
    TEXT(bucket, "default: lab")                                                                                       \
    TEXT(key, "as spelt in the URL; default: made from the size and seed")                                             \
    TEXT(query, "as spelt in the URL")                                                                                 \
    CHOICE(before, "usual|absent|old|kept", "the key's state; usually a download's is stored and an upload's absent")  \
    NUMBER(inspect, 1, "read an upload back over HTTP")                                                                \
    TEXT(name, "HOST[:PORT] for the URL, routed to the endpoint")                                                      \
    CHOICE(route, "resolve|connect-to", "how the name reaches the endpoint")                                           \
    CHOICE(style, "path|virtual", "where the bucket goes")                                                             \
    TEXT(host, "an explicit Host header")                                                                              \
    CHOICE(url_by, "string|curlu", "CURLOPT_URL or CURLOPT_CURLU")                                                     \
    TEXT(range, "FIRST-LAST, FIRST- or -COUNT")                                                                        \
    CHOICE(range_by, "header|unsigned-header|option|resume", "how the range is spelt")                                 \
    CHOICE(size_by, "large|long|header|none", "how an upload's size is spelt")                                         \
    CHOICE(body, "callback|file|fields|copied-fields", "where an upload comes from")                                   \
    CHOICE(seek, "none|works|fails", "the seek callback")                                                              \
    NUMBER(read_step, 0, "most bytes from one call of the read callback")                                              \
    NUMBER(custom, 0, "name the method with CURLOPT_CUSTOMREQUEST")                                                    \
    NUMBER(expect, 1, "0 removes the Expect header")                                                                   \
    CHOICE(sign, "curl|program|anonymous|presigned|v2", "who signs, and how")                                          \
    CHOICE(payload, "unsigned|hash|chunked|unstated", "x-amz-content-sha256")                                          \
    CHOICE(checksum, "none|crc32|crc32c|crc64nvme|sha256", "sent as a header, or as the trailer of a chunked payload") \
    NUMBER(md5, 0, "send Content-MD5")                                                                                 \
    NUMBER(sign_length, 0, "sign Content-Length")                                                                      \
    NUMBER(corrupt, 0, "change one byte after the hashes are taken")                                                   \
    TEXT(access, "default: AWS_ACCESS_KEY_ID")                                                                         \
    TEXT(secret, "default: AWS_SECRET_ACCESS_KEY")                                                                     \
    TEXT(token, "a session token")                                                                                     \
    CHOICE(headers_to, "callback|nowhere|write|body|file", "write: HEADERDATA alone; body: CURLOPT_HEADER")            \
    CHOICE(write_to, "callback|file|stdout", "where the response's body goes")                                         \
    CHOICE(progress, "none|xferinfo|doubles", "the progress callback")                                                 \
    NUMBER(debug, 0, "set a debug callback")                                                                           \
    NUMBER(fail, 0, "CURLOPT_FAILONERROR")                                                                             \
    NUMBER(follow, 0, "CURLOPT_FOLLOWLOCATION")                                                                        \
    NUMBER(decode, 0, "CURLOPT_ACCEPT_ENCODING")                                                                       \
    NUMBER(filetime, 0, "CURLOPT_FILETIME")                                                                            \
    NUMBER(buffer, 0, "CURLOPT_BUFFERSIZE and CURLOPT_UPLOAD_BUFFERSIZE")                                              \
    NUMBER(max_size, 0, "CURLOPT_MAXFILESIZE_LARGE")                                                                   \
    NUMBER(max_speed, 0, "bytes a second, in both directions")                                                         \
    NUMBER(timeout_ms, 0, "CURLOPT_TIMEOUT_MS")                                                                        \
    NUMBER(low_speed_s, 0, "give up after this long below one byte a second")                                          \
    TEXT(proxy, "CURLOPT_PROXY")                                                                                       \
    NUMBER(tunnel, 0, "CURLOPT_HTTPPROXYTUNNEL")                                                                       \
    NUMBER(share, 0, "share connections and names with the thread's other handles")                                    \
    NUMBER(pause_every, 0, "bytes between pauses")                                                                     \
    CHOICE(pause_by, "return|call|driver", "the callback's return value, or curl_easy_pause in it or after it")        \
    NUMBER(pause_header, -1, "pause at this header line")                                                              \
    NUMBER(delay_us, 0, "sleep in each body callback")                                                                 \
    CHOICE(midway,                                                                                                     \
           "nothing|abort|abort-header|abort-progress|end|remove|cleanup|cleanup-multi|duplicate|swap|fork|shell|"     \
           "overwrite",                                                                                                \
           "what the program does when the body reaches 'at'")                                                         \
    NUMBER(at, 0, "an offset in the body; for abort-header, a line number")                                            \
    NUMBER(remove_after, 0, "remove the handle after this many turns of the event loop, wherever it is")               \
    TEXT(shell, "the command for midway=shell")                                                                        \
    CHOICE(handle, "new|reset|reuse|again|duplicate", "again and duplicate keep the last line's options and words")    \
    CHOICE(driver, "easy|poll|wait|select|epoll|waitfds|notify", "the last two need a new libcurl")                    \
    NUMBER(messages, 1, "0 never calls curl_multi_info_read")                                                          \
    NUMBER(connections, 0, "CURLMOPT_MAX_TOTAL_CONNECTIONS")                                                           \
    NUMBER(prompt_ms, 0, "no call that drives the multi handle may take longer")                                       \
    NUMBER(wakeup, 0, "call curl_multi_wakeup before each poll, which must then be prompt too")                        \
    NUMBER(most_turns, 0, "the event loop may not turn more often")                                                    \
    NUMBER(with_next, 0, "run on one multi handle together with the next line")                                        \
    NUMBER(copies, 1, "run this many at once on one multi handle")

enum { SPEC_HEADERS = 12 };

#define SPEC_CHOICE_FIELD(name, values, help) const char *name;
#define SPEC_TEXT_FIELD(name, help) const char *name;
#define SPEC_NUMBER_FIELD(name, fallback, help) long name;

// The strings point into the line, which must outlive the spec.
struct spec {
    SPEC_WORDS(SPEC_CHOICE_FIELD, SPEC_TEXT_FIELD, SPEC_NUMBER_FIELD)
    const char *headers[SPEC_HEADERS]; // header=LINE, in libcurl's spelling, may repeat
    int header_count;
};

struct spec spec_defaults(void);
// Cuts the line up and sets what it names. Exits on an unknown word or value.
void spec_read(struct spec *spec, char *line);
void spec_print_help(FILE *out);

bool is(const char *choice, const char *value);
bool spec_uploads(const struct spec *spec);
bool spec_posts_fields(const struct spec *spec);
// The offset in the object of a download's first byte.
long spec_first_byte(const struct spec *spec);
