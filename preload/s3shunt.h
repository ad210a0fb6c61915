/* s3shunt: zero copy for programs that own their buffer. Header only, for C and C++; there is nothing to link.
 *
 *     struct s3shunt_buffer buffer = {data, size};
 *     if (curl_easy_setopt(easy, S3SHUNT_OPT_BUFFER, &buffer) != CURLE_OK)
 *         use_callbacks(easy);
 *
 * Without the preload libcurl answers CURLE_UNKNOWN_OPTION. Once accepted, the buffer is the source of every PUT and
 * the destination of every GET on that handle, in place of the read or write callback, by RDMA or not. It may be host
 * memory or CUDA memory.
 *
 * A PUT sends CURLOPT_INFILESIZE_LARGE bytes, or the whole buffer if that is unset. A GET, ranged or not, fills the
 * buffer from its first byte; CURLINFO_SIZE_DOWNLOAD_T says how far. One that does not fit fails with
 * CURLE_FILESIZE_EXCEEDED. The body of an error goes to the write callback if there is one, never to the buffer.
 *
 * Lifetime: the memory stays registered for as long as any handle names it, and the key of a confirmed transfer stays
 * live that long. A handle stops naming it when the option is set again or to NULL, on curl_easy_reset and on
 * curl_easy_cleanup; a copy made by curl_easy_duphandle names it too. Do not free the memory before then, and leave it
 * alone while a transfer runs.
 */
#ifndef S3SHUNT_H
#define S3SHUNT_H

#include <curl/curl.h>
#include <stddef.h>

/* It is copied by curl_easy_setopt. */
struct s3shunt_buffer {
    void *data;
    size_t size;
};

#define S3SHUNT_OPT_BUFFER ((CURLoption)(CURLOPTTYPE_OBJECTPOINT + 9533))

#endif
