// Why a payload, or part of one, stayed on HTTP. The report, the command and the manual all read this table.
#pragma once

// X(constant, name, cause, remedy)
#define REASONS(X)                                                                                                    \
    X(NONE, "rdma", "The payload went by RDMA.", "")                                                                  \
    X(OFF, "off", "S3SHUNT_MODE is off.", "Unset S3SHUNT_MODE.")                                                      \
    X(BAD_SETTING, "bad-setting", "A setting could not be read.", "Correct the setting that the log names.")          \
    X(UNLISTED, "endpoint-not-listed", "The request's host is not a configured endpoint.",                            \
      "Add it to S3SHUNT_ENDPOINTS.")                                                                                 \
    X(SMALL, "small", "The body is below S3SHUNT_MIN_SIZE.", "Raise the program's part or read size.")                \
    X(UNDER_WAY, "under-way", "The download had begun over HTTP and was too short to gain from a second request.",    \
      "Ask for a closed range, which needs no first request.")                                                        \
    X(UNKNOWN_LENGTH, "unknown-length", "The upload does not state its length.", "Give libcurl the body's size.")     \
    X(HTTPS, "https", "RDMA is not encrypted, so an https payload stays in TLS.",                                     \
      "If the fabric is trusted, add ;cleartext to the endpoint in S3SHUNT_ENDPOINTS.")                               \
    X(OPTION, "option", "The handle has a libcurl option that RDMA could not honour.",                                \
      "Drop the option that the report's detail names.")                                                              \
    X(REQUEST, "request", "The request has a query, header or framing that RDMA could not honour.",                   \
      "See the report's detail.")                                                                                     \
    X(PRESIGNED, "presigned", "A presigned URL cannot be signed again with a token.",                                 \
      "Let the program sign with an access key.")                                                                     \
    X(SIGV2, "not-sigv4", "The request is not signed with Signature Version 4.", "Switch the program to SigV4.")      \
    X(UNKNOWN_KEY, "unknown-key", "No secret was found for the request's access key id.",                             \
      "Put the key in the environment, the AWS credentials file or S3SHUNT_CREDENTIALS_FILE.")                        \
    X(SIGNATURE, "signature-mismatch", "The program's own signature could not be reproduced.",                        \
      "Check that the secret given for this access key id is the program's.")                                         \
    X(NO_CRYPTO, "no-libcrypto", "libcrypto is needed for signing and could not be loaded.", "Install OpenSSL.")      \
    X(CONDITIONAL, "conditional", "A conditional PutObject cannot be replayed safely.",                               \
      "Lower S3SHUNT_SPLIT_ABOVE, so that it goes in parts.")                                                         \
    X(CONTENT_MD5, "content-md5", "Content-MD5 is forbidden beside a token.", "Turn Content-MD5 off in the program.") \
    X(PAYLOAD_HASH, "payload-hash", "The server was not seen to check the program's SHA-256 against RDMA data.",      \
      "Let the program send UNSIGNED-PAYLOAD.")                                                                       \
    X(NO_VERBS, "no-libibverbs", "The rdma-core libraries could not be loaded.",                                      \
      "Install libibverbs, librdmacm and their providers.")                                                           \
    X(NO_DEVICE, "no-device", "No active RDMA device can carry this dialect to the endpoint.",                        \
      "Give the process /dev/infiniband, and check S3SHUNT_DEVICES and the endpoint's ;dialect.")                     \
    X(MEMLOCK, "memlock", "The locked-memory limit is too low to register a buffer.",                                 \
      "Raise it (ulimit -l), or start the program with s3shunt run.")                                                 \
    X(MEMORY, "memory", "No buffer was to be had within S3SHUNT_MEMORY and the cgroup's limit.",                      \
      "Raise S3SHUNT_MEMORY or the container's memory, or lower the program's part size.")                            \
    X(BUSY, "busy", "More transfers ran at once than the descriptor limit leaves room for.", "Raise it (ulimit -n).") \
    X(DECLINED, "declined", "The server declined the token.", "Turn RDMA on at the server.")                          \
    X(IGNORED, "ignored", "The server ignored the token: it has no RDMA, or speaks another dialect.",                 \
      "Run s3shunt doctor on the URL, and set the endpoint's ;dialect to what it finds.")                             \
    X(UNPROVED, "unproved", "The server refuses RDMA parts, so it cannot prove that an empty PutObject is safe.",     \
      "If it does take PutObject by RDMA, add ;trusted to the endpoint.")                                             \
    X(NO_ABORT, "may-not-abort", "The key may not abort a multipart upload, so s3shunt starts none.",                 \
      "Allow s3:AbortMultipartUpload, or add ;trusted to the endpoint.")                                              \
    X(TOO_LARGE, "too-large", "The body is larger than one RDMA transfer may be, and cannot be split.",               \
      "Lower the program's part size.")                                                                               \
    X(SLOW_DOWN, "slow-down", "The server kept answering 503.", "Lower S3SHUNT_DEPTH or the program's concurrency.")  \
    X(FAILED, "rdma-failed", "The RDMA transfer failed or timed out.", "Run s3shunt doctor on the URL.")              \
    X(UNDELIVERED, "undelivered", "The server reported success for bytes that did not arrive.",                       \
      "Check that the MTU is the same on both ends of the fabric.")                                                   \
    X(CHECKSUM, "checksum", "The payload did not match the program's own checksum.",                                  \
      "Find out why the program's checksum is wrong.")                                                                \
    X(NO_VERSION, "no-version", "The object has no strong ETag or version id to bind several ranges to.",             \
      "Turn versioning on for the bucket.")                                                                           \
    X(REPLACED, "replaced", "The object was replaced during the download.", "Turn versioning on for the bucket.")     \
    X(ENCODED, "content-encoding", "libcurl decodes this response's Content-Encoding.",                               \
      "Leave CURLOPT_ACCEPT_ENCODING unset.")                                                                         \
    X(SLOW_PROGRAM, "slow-program", "The program moved the body so slowly that its credential might have expired.",   \
      "None is needed: at that pace HTTP costs little.")                                                              \
    X(RESPONSE, "response", "The server answered with an error, a redirect or no payload.",                           \
      "See the report's status.")                                                                                     \
    X(ABORTED, "aborted", "The program ended the transfer, or its time-out did.", "None is needed.")

#define REASON_CONSTANT(constant, name, cause, remedy) REASON_##constant,
enum reason { REASONS(REASON_CONSTANT) REASON_COUNT };

struct reason_text {
    const char *name, *cause, *remedy;
};
const struct reason_text *reason_text(enum reason reason);
