#include "core/auth/authorization.h"
#include "tests/unit/signing.h"

#include <openssl/err.h>
#include <pthread.h>
#include <stdlib.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define SECRET "the/secret+of+the/program"
#define EMPTY_HASH "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
// The end of a canonical request with the least that can be signed.
#define PLAIN_AT(timestamp) "\nhost:h:9000\nx-amz-date:" timestamp "\n\nhost;x-amz-date\n" EMPTY_HASH
#define PLAIN PLAIN_AT(EXAMPLE_TIMESTAMP)

static struct headers headers;
static struct signed_request request;
static struct signer *signer;

static int begin(void **state)
{
    (void)state;
    test_clock = EXAMPLE_SECONDS;
    setenv("AWS_ACCESS_KEY_ID", "KEY", 1);
    setenv("AWS_SECRET_ACCESS_KEY", SECRET, 1);
    headers_free(&headers);
    headers_add(&headers, "Host", "h:9000");
    headers_add(&headers, "X-Amz-Date", EXAMPLE_TIMESTAMP);
    request = (struct signed_request){"GET", "/b/k", "", &headers};
    return 0;
}

static enum reason open_with(const char *authorization)
{
    signer_close(signer);
    headers_set(&headers, "Authorization", authorization);
    return signer_open(&request, &signer);
}

static enum reason open_signed(const char *canonical)
{
    return open_with(authorize("KEY", SECRET, EXAMPLE_TIMESTAMP, canonical));
}

static void assert_signs_at(const char *timestamp, const char *canonical)
{
    assert_true(signer_sign(signer, &request));
    assert_string_equal(headers_get(&headers, "x-amz-date"), timestamp);
    assert_string_equal(headers_get(&headers, "authorization"), authorize("KEY", SECRET, timestamp, canonical));
}

static void urls_are_signed_as_the_program_signed_them(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"/b/dt=1/a", "", "/b/dt%3D1/a\n"},
        {"/b/dt=1/a", "", "/b/dt=1/a\n"},
        {"/b/a+b", "", "/b/a%2Bb\n"},
        {"/b/a+b", "", "/b/a+b\n"},
        {"/b/a%2bb%7E", "", "/b/a%2Bb~\n"},
        {"/b/a%20b/100%25/%C3%A9", "", "/b/a%20b/100%25/%C3%A9\n"},
        {"/b/100%", "", "/b/100%25\n"},
        {"/b//./../k", "", "/b//./../k\n"},
        {"/b/k", "uploadId=a%2bb&partNumber=2", "/b/k\npartNumber=2&uploadId=a%2Bb"},
        {"/b/k", "uploadId=a%2bb&partNumber=2", "/b/k\nuploadId=a%2bb&partNumber=2"},
        {"/b/k", "versionId=x&flag", "/b/k\nflag=&versionId=x"},
        {"/b/k", "a-b=1&a=2&&a=1+/=", "/b/k\na=1%20%2F%3D&a=2&a-b=1"},
        {"/b/a=b", "z&y", "/b/a=b\nz&y"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct text canonical = {0};
        text_format(&canonical, "GET\n%s%s", cases[i][2], PLAIN);
        request.path = cases[i][0];
        request.query = cases[i][1];
        assert_int_equal(open_signed(canonical.data), REASON_NONE);
        assert_signs_at(EXAMPLE_TIMESTAMP, canonical.data);
        text_free(&canonical);
    }
    request.query = "uploads&a=/";
    assert_signs_at(EXAMPLE_TIMESTAMP, "GET\n/b/a=b\na=%2F&uploads=" PLAIN);
}

static void repeated_empty_and_removed_headers(void **state)
{
    (void)state;
    headers_add(&headers, "x-amz-meta-a-b", "x   y");
    headers_add(&headers, "x-amz-meta-a", "2");
    headers_add(&headers, "X-Amz-Meta-A", "1");
    headers_add(&headers, "x-amz-meta-e", "");
    headers_add(&headers, "x-amz-meta-removed", NULL);
    headers_add(&headers, "Expect", NULL);
    const char *canonical = "GET\n/b/k\n\nhost:h:9000\nx-amz-date:" EXAMPLE_TIMESTAMP
                            "\nx-amz-meta-a:2,1\nx-amz-meta-a-b:x y\nx-amz-meta-e:\n\n"
                            "host;x-amz-date;x-amz-meta-a;x-amz-meta-a-b;x-amz-meta-e\n" EMPTY_HASH;
    assert_int_equal(open_signed(canonical), REASON_NONE);
    assert_signs_at(EXAMPLE_TIMESTAMP, canonical);
}

static void tokens_are_signed_and_the_length_is_not(void **state)
{
    (void)state;
    headers_add(&headers, "Content-Length", "9");
    headers_add(&headers, "Content-Type", "a/b");
    headers_add(&headers, "Content", "unsigned");
    headers_add(&headers, "x-amz-security-token", "session");
    assert_int_equal(
        open_signed("GET\n/b/k\n\ncontent-length:9\ncontent-type:a/b\nhost:h:9000\nx-amz-date:" EXAMPLE_TIMESTAMP
                    "\nx-amz-security-token:session\n\n"
                    "content-length;content-type;host;x-amz-date;x-amz-security-token\n" EMPTY_HASH),
        REASON_NONE);
    assert_string_equal(signer_key_id(signer), "KEY");
    headers_add(&headers, "x-rdma-info", "info");
    headers_add(&headers, "x-amz-rdma-token", "token");
    headers_add(&headers, "x-amz-content-sha256", "UNSIGNED-PAYLOAD");
    assert_signs_at(
        EXAMPLE_TIMESTAMP,
        "GET\n/b/k\n\ncontent-type:a/"
        "b\nhost:h:9000\nx-amz-content-sha256:UNSIGNED-PAYLOAD\nx-amz-date:" EXAMPLE_TIMESTAMP
        "\nx-amz-rdma-token:token\nx-amz-security-token:session\nx-rdma-info:info\n\ncontent-type;host;"
        "x-amz-content-sha256;x-amz-date;x-amz-rdma-token;x-amz-security-token;x-rdma-info\nUNSIGNED-PAYLOAD");
}

static void date_stands_in_for_x_amz_date(void **state)
{
    (void)state;
    headers_remove(&headers, "x-amz-date");
    headers_add(&headers, "Date", "Sun, 30 Aug 2015 12:36:00 GMT");
    assert_int_equal(
        open_signed("GET\n/b/k\n\ndate:Sun, 30 Aug 2015 12:36:00 GMT\nhost:h:9000\n\ndate;host\n" EMPTY_HASH),
        REASON_NONE);
}

static void the_programs_clock_is_followed_past_midnight(void **state)
{
    (void)state;
    test_clock -= 600;
    assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_NONE);
    test_clock += 12 * 3600;
    assert_signs_at("20150831T003600Z", "GET\n/b/k\n" PLAIN_AT("20150831T003600Z"));
    assert_int_equal(
        open_with(authorize("KEY", SECRET, "20150831T003600Z", "GET\n/b/k\n" PLAIN_AT("20150831T003600Z"))),
        REASON_NONE);
}

static void what_a_server_would_refuse_is_not_reproduced(void **state)
{
    (void)state;
    for (int sign = -1; sign <= 1; sign += 2) {
        test_clock = EXAMPLE_SECONDS + sign * 901;
        assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_SIGNATURE);
        test_clock = EXAMPLE_SECONDS + sign * 900;
        assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_NONE);
    }
    assert_int_equal(open_signed("GET\n/b/other\n" PLAIN), REASON_SIGNATURE);
    assert_null(signer);
    assert_int_equal(open_with(authorize("KEY", "wrong", EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN)), REASON_SIGNATURE);
    assert_int_equal(open_signed("GET\n/b/k\n\nhost:h:9000\nrange:bytes=0-1\nx-amz-date:" EXAMPLE_TIMESTAMP
                                 "\n\nhost;range;x-amz-date\n" EMPTY_HASH),
                     REASON_SIGNATURE);
    headers_add(&headers, "x-amz-date;x-amz-z", "two names in one");
    assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_SIGNATURE);
    headers_remove(&headers, "x-amz-date;*");
    headers_add(&headers, "x-amz-acl", "public-read");
    assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_SIGNATURE);
}

static void other_schemes_and_keys_have_their_reasons(void **state)
{
    (void)state;
    assert_int_equal(open_with(NULL), REASON_SIGV2);
    assert_int_equal(open_with("AWS KEY:frJIUN8DYpKDtOLCwo//yllqDzg="), REASON_SIGV2);
    assert_int_equal(open_with("AWS4-ECDSA-P256-SHA256 Credential=KEY/20150830/s3/aws4_request"), REASON_SIGV2);
    assert_int_equal(open_with("AWS4-HMAC-SHA256 Credential=KEY"), REASON_SIGNATURE);
    assert_int_equal(open_with(authorize("LATE", "s", EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN)), REASON_UNKNOWN_KEY);
    setenv("AWS_ACCESS_KEY_ID", "LATE", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "s", 1);
    assert_int_equal(open_with(authorize("LATE", "s", EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN)), REASON_NONE);
}

static void each_secret_for_an_id_is_tried_and_a_proved_one_outlives_its_source(void **state)
{
    (void)state;
    setenv("AWS_ACCESS_KEY", "KEY", 1);
    setenv("AWS_SECRET_KEY", "second", 1);
    assert_int_equal(open_with(authorize("KEY", "second", EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN)), REASON_NONE);
    assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_NONE);
    unsetenv("AWS_ACCESS_KEY");
    unsetenv("AWS_ACCESS_KEY_ID");
    assert_signs_at(EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN);
    assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_NONE);
}

// Secrets on both sides of HMAC's block size, and more identities than are kept.
static void secrets_of_every_length(void **state)
{
    (void)state;
    char secret[LONGEST_SECRET + 1] = "", key_id[32];
    for (int length = 1; length <= LONGEST_SECRET; length++) {
        secret[length - 1] = (char)('!' + random() % 94);
        snprintf(key_id, sizeof key_id, "team/%ld", random() % 40);
        setenv("AWS_ACCESS_KEY_ID", key_id, 1);
        setenv("AWS_SECRET_ACCESS_KEY", secret, 1);
        assert_int_equal(open_with(authorize(key_id, secret, EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN)), REASON_NONE);
    }
}

static void no_changed_byte_of_the_authorization_passes(void **state)
{
    (void)state;
    char *value = strdup(authorize("KEY", SECRET, EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN));
    for (char *at = value; *at; at++) {
        char original = *at;
        for (int round = 0; round < 20; round++) {
            *at = (char)(original ^ (1 + random() % 255));
            assert_int_not_equal(open_with(value), REASON_NONE);
        }
        *at = original;
    }
    for (char *space; (space = strstr(value, ", "));)
        memmove(space + 1, space + 2, strlen(space + 1));
    assert_int_equal(open_with(value), REASON_NONE);
    free(value);
}

static void *sign_repeatedly(void *authorization)
{
    struct headers own = {0};
    headers_add(&own, "Host", "h:9000");
    headers_add(&own, "X-Amz-Date", EXAMPLE_TIMESTAMP);
    headers_add(&own, "Authorization", authorization);
    struct signed_request leg = {"GET", "/b/k", "", &own};
    bool good = true;
    for (int round = 0; round < 200 && good; round++) {
        struct signer *opened;
        good = signer_open(&leg, &opened) == REASON_NONE && signer_sign(opened, &leg) &&
               strcmp(headers_get(&own, "authorization"), authorization) == 0;
        signer_close(opened);
    }
    headers_free(&own);
    return good ? authorization : NULL;
}

static void threads_share_the_kept_keys(void **state)
{
    (void)state;
    void *authorization = (void *)authorize("KEY", SECRET, EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN), *result;
    pthread_t threads[8];
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, sign_repeatedly, authorization), 0);
    for (size_t i = 0; i < COUNT(threads); i++) {
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
}

// Last, since nothing of OpenSSL's but the bare hash works afterwards.
static void openssl_state_is_neither_touched_nor_needed(void **state)
{
    (void)state;
    ERR_raise(ERR_LIB_USER, 42);
    assert_int_equal(open_signed("GET\n/b/k\n" PLAIN), REASON_NONE);
    assert_int_equal(ERR_GET_REASON(ERR_get_error()), 42);
    assert_int_equal(ERR_get_error(), 0);
    const char *authorization = authorize("KEY", SECRET, EXAMPLE_TIMESTAMP, "GET\n/b/k\n" PLAIN);
    OPENSSL_cleanup();
    assert_non_null(sign_repeatedly((void *)authorization));
}

int main(void)
{
    clearenv();
    setenv("HOME", "/nonexistent", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(urls_are_signed_as_the_program_signed_them, begin),
        cmocka_unit_test_setup(repeated_empty_and_removed_headers, begin),
        cmocka_unit_test_setup(tokens_are_signed_and_the_length_is_not, begin),
        cmocka_unit_test_setup(date_stands_in_for_x_amz_date, begin),
        cmocka_unit_test_setup(the_programs_clock_is_followed_past_midnight, begin),
        cmocka_unit_test_setup(what_a_server_would_refuse_is_not_reproduced, begin),
        cmocka_unit_test_setup(other_schemes_and_keys_have_their_reasons, begin),
        cmocka_unit_test_setup(each_secret_for_an_id_is_tried_and_a_proved_one_outlives_its_source, begin),
        cmocka_unit_test_setup(secrets_of_every_length, begin),
        cmocka_unit_test_setup(no_changed_byte_of_the_authorization_passes, begin),
        cmocka_unit_test_setup(threads_share_the_kept_keys, begin),
        cmocka_unit_test_setup(openssl_state_is_neither_touched_nor_needed, begin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
