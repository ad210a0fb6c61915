// AWS's published SigV4 cases, read from the folder given as the argument.
#include "tests/unit/signing.h"

#include <glob.h>
#include <jansson.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77, LARGEST_FILE = 4096 };

static void read_file(const char *name, char content[LARGEST_FILE])
{
    FILE *file = fopen(name, "re");
    assert_non_null(file);
    content[fread(content, 1, LARGEST_FILE - 1, file)] = '\0';
    fclose(file);
}

// A folded header keeps its line breaks, which the signer must treat as white space.
static void parse_request(char *rest, struct signed_request *request)
{
    char *target = strsep(&rest, "\n");
    *strrchr(target, ' ') = '\0';
    request->method = strsep(&target, " ");
    request->path = strsep(&target, "?");
    request->query = target ? target : "";
    while (*rest && *rest != '\n') {
        char *name = strsep(&rest, ":"), *end = strchrnul(rest, '\n');
        while (*end && end[1] == ' ')
            end = strchrnul(end + 1, '\n');
        headers_add_span(request->headers, name, strlen(name), rest, (size_t)(end - rest));
        rest = end + (*end != '\0');
    }
}

// Adds what the case's signer added before it signed.
static void sign_as_published(struct headers *headers)
{
    const char *key_id, *secret, *token = NULL, *region, *service;
    int signs_body;
    json_t *context = json_load_file("context.json", 0, NULL);
    assert_int_equal(json_unpack(context, "{s:{s:s, s:s, s?s}, s:s, s:s, s:b}", "credentials", "access_key_id", &key_id,
                                 "secret_access_key", &secret, "token", &token, "region", &region, "service", &service,
                                 "sign_body", &signs_body),
                     0);
    setenv("AWS_ACCESS_KEY_ID", key_id, 1);
    setenv("AWS_SECRET_ACCESS_KEY", secret, 1);

    char canonical[LARGEST_FILE], signature[LARGEST_FILE];
    read_file("header-canonical-request.txt", canonical);
    read_file("header-signature.txt", signature);
    char *payload_hash = strrchr(canonical, '\n');
    *payload_hash++ = '\0';
    headers_add(headers, "X-Amz-Date", EXAMPLE_TIMESTAMP);
    if (token)
        headers_add(headers, "X-Amz-Security-Token", token);
    if (signs_body)
        headers_add(headers, "x-amz-content-sha256", payload_hash);
    struct text value = {0};
    text_format(&value, "AWS4-HMAC-SHA256 Credential=%s/20150830/%s/%s/aws4_request, SignedHeaders=%s, Signature=%s",
                key_id, region, service, strrchr(canonical, '\n') + 1, signature);
    headers_add(headers, "Authorization", value.data);
    text_free(&value);
    json_decref(context);
}

static void is_reproduced_and_signed_again(void **folder)
{
    char content[LARGEST_FILE];
    struct headers headers = {0};
    struct signed_request request = {.headers = &headers};
    assert_int_equal(chdir(*folder), 0);
    read_file("request.txt", content);
    parse_request(content, &request);
    sign_as_published(&headers);
    struct signer *signer;
    assert_int_equal(signer_open(&request, &signer), REASON_NONE);

    char *published = strdup(headers_get(&headers, "authorization"));
    assert_true(signer_sign(signer, &request));
    if (strstr(published, "content-length"))
        assert_null(strstr(headers_get(&headers, "authorization"), "content-length"));
    else
        assert_string_equal(headers_get(&headers, "authorization"), published);
    free(published);
    signer_close(signer);
    headers_free(&headers);
}

int main(int count, char **arguments)
{
    char pattern[LARGEST_FILE];
    glob_t cases;
    snprintf(pattern, sizeof pattern, "%s/*/request.txt", count > 1 ? arguments[1] : ".");
    if (glob(pattern, 0, NULL, &cases) != 0) {
        puts("AWS's SigV4 test vectors are absent");
        return EXIT_SKIPPED;
    }
    struct CMUnitTest tests[cases.gl_pathc];
    for (size_t i = 0; i < cases.gl_pathc; i++) {
        char *folder = dirname(cases.gl_pathv[i]);
        tests[i] = (struct CMUnitTest){
            .name = strrchr(folder, '/') + 1, .test_func = is_reproduced_and_signed_again, .initial_state = folder};
    }
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    globfree(&cases);
    return failures;
}
