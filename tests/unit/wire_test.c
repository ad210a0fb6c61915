// URLs, responses, ranges and tokens.
#include "core/s3/dialect.h"
#include "core/s3/target.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static unsigned short seed[3] = {4, 5, 6};

static enum reason classify(const char *url, bool upload, struct target *target)
{
    const char *detail;
    *target = (struct target){.upload = upload};
    assert_true(url_split(url, &target->url));
    target->endpoint = endpoint_find(&target->url);
    assert_true(target_locate(target, NULL));
    return target_classify(target, &detail);
}

static void only_listed_hosts_and_their_buckets_match(void **state)
{
    (void)state;
    static const char *const listed[] = {"http://store.test/b/k", "HTTP://Store.Test:80/b/k", "store.test/b/k",
                                         "http://b.store.test/k", "http://[::1]:9000/b/k"};
    static const char *const unlisted[] = {"http://store.test:81/b/k", "http://notstore.test/b/k",
                                           "http://store.test.evil/b/k", "https://[::1]:9000/b/k"};
    struct target target;
    for (size_t i = 0; i < COUNT(listed); i++)
        assert_int_equal(classify(listed[i], false, &target), REASON_NONE);
    for (size_t i = 0; i < COUNT(unlisted); i++)
        assert_int_equal(classify(unlisted[i], false, &target), REASON_UNLISTED);
    assert_int_equal(classify("https://store.test/b/k", false, &target), REASON_HTTPS);
    static const char *const refused[] = {"http://store.test@evil/b/k",
                                          "http://store.test:80@evil/b/k",
                                          "ftp://store.test/b/k",
                                          "http://store.test:65616/b/k",
                                          "http:///b/k",
                                          ""};
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_false(url_split(refused[i], &target.url));
}

static void the_query_decides_the_call(void **state)
{
    (void)state;
    struct target target;
    assert_int_equal(classify("store.test/b/k?uploadId=a%2bb&partNumber=2&x-id=UploadPart", true, &target), 0);
    assert_true(target.api == API_UPLOAD_PART && target.part_number == 2 && span_is(target.upload_id, "a%2bb"));
    assert_int_equal(classify("store.test/b/k?x-id=PutObject#uploadId=1", true, &target), 0);
    assert_int_equal(target.api, API_PUT_OBJECT);
    assert_int_equal(classify("store.test/b/k?a=b&X-Amz-Signature=0", true, &target), REASON_PRESIGNED);
    static const char *const others[] = {"store.test/b/k?tagging",
                                         "store.test/b/k?uploadId=a",
                                         "store.test/b/k?partNumber=1x&uploadId=a",
                                         "store.test/b/k?partNumber=1&uploadId=",
                                         "store.test/b/../c/k",
                                         "store.test/b/%2e%2E/c/k"};
    for (size_t i = 0; i < COUNT(others); i++)
        assert_int_equal(classify(others[i], true, &target), REASON_REQUEST);
    assert_int_equal(classify("store.test/b/.../..k", true, &target), REASON_NONE);
}

static void ranges_read_back_as_written(void **state)
{
    (void)state;
    for (int round = 0; round < 20000; round++) {
        uint64_t first = (uint64_t)nrand48(seed) << round % 30, last = (uint64_t)nrand48(seed) << round % 31;
        uint64_t size = last + (uint64_t)round % 3;
        struct text head = {0};
        struct extent extent;
        text_format(&head, "%" PRIu64 "-%" PRIu64, first, last);
        assert_int_equal(range_parse(head.data, &extent), first <= last);
        text_clear(&head);
        text_format(&head,
                    "HTTP/1.1 100 Continue\r\n\r\nHTTP/2 206 \r\ncontent-range:\tbytes %" PRIu64 "-%" PRIu64 "/%" PRIu64
                    " \r\n\r\n",
                    first, last, size);
        struct response response = {0};
        assert_true(response_parse(&response, &head));
        bool valid = first <= last && last < size;
        assert_int_equal(response_extent(&response, &extent), valid);
        assert_true(!valid || (extent.first == first && extent.end == last + 1 && extent.size == size));
        response_free(&response);
        text_free(&head);
    }
    static const char *const open[] = {"5-", "-5", "1-2,4-5", "+1-2", "1-9223372036854775808", "", "1"};
    for (size_t i = 0; i < COUNT(open); i++)
        assert_false(range_parse(open[i], &(struct extent){0}));
}

static void an_endless_head_is_refused(void **state)
{
    (void)state;
    struct response response = {0};
    size_t lines = 0;
    assert_true(response_add_line(&response, "HTTP/1.1 200 OK\r\n", 17));
    while (lines <= RESPONSE_HEADER_LIMIT && response_add_line(&response, "a: b\r\n", 6))
        lines++;
    assert_int_equal(lines, RESPONSE_HEADER_LIMIT);
    response_free(&response);
}

static void tokens_are_spelt_as_published(void **state)
{
    (void)state;
    struct ticket ticket = {.address = 0x7f1234560000,
                            .length = 8 << 20,
                            .rkey = 0x1a2b3c4d,
                            .target = 0x11a,
                            .port = 18181,
                            .gid = {[10] = 0xff, 0xff, 192, 0, 2, 10}};
#define DESCRIPTOR "00007f1234560000:00800000:1a2b3c4d:0000:00011a:1:00000000000000000000ffffc000020a"
    static const char *const tokens[DIALECT_COUNT] = {
        [DIALECT_CUOBJ] = DESCRIPTOR,
        [DIALECT_DELL] = DESCRIPTOR,
        [DIALECT_CUOBJ_SUFFIX] = (DESCRIPTOR ":00007f1234560000:0000000000800000"),
        [DIALECT_RC] = "00000000000000000000ffffc000020a:4705:1a2b3c4d:00007f1234560000:0000000000800000",
    };
    for (enum dialect_id id = DIALECT_CUOBJ; id < DIALECT_COUNT; id++) {
        char token[TOKEN_SIZE];
        dialect_get(id)->format_token(&ticket, token);
        assert_string_equal(token, tokens[id]);
    }
}

static void only_an_exact_reply_confirms(void **state)
{
    (void)state;
    static const struct {
        const char *head;
        enum dialect_id dialect;
        enum verdict verdict;
    } cases[] = {
        {"200 OK\nX-Amz-Rdma-Reply: 200", DIALECT_CUOBJ, VERDICT_CONFIRMED},
        {"206 P\nx-amz-rdma-reply: 200\nx-amz-rdma-bytes-transferred: 256", DIALECT_CUOBJ, VERDICT_CONFIRMED},
        {"200 OK\nx-amz-rdma-reply: 200\nx-amz-rdma-bytes-transferred: 255", DIALECT_CUOBJ, VERDICT_FAILED},
        {"200 OK\nx-amz-rdma-reply: ok", DIALECT_CUOBJ, VERDICT_FAILED},
        {"200 OK\nx-amz-rdma-reply: 501", DIALECT_CUOBJ, VERDICT_DECLINED},
        {"200 OK\nETag: \"1\"", DIALECT_CUOBJ, VERDICT_UNMARKED},
        {"500 E\nx-amz-rdma-reply: 200", DIALECT_CUOBJ, VERDICT_FAILED},
        {"503 Slow", DIALECT_CUOBJ, VERDICT_BUSY},
        {"200 OK\nx-amz-rc-rdma-reply: 200:0000000000000100", DIALECT_RC, VERDICT_CONFIRMED},
        {"200 OK\nx-amz-rc-rdma-reply: 200:0000000000000256", DIALECT_RC, VERDICT_FAILED},
        {"200 OK\nx-amz-rc-rdma-reply: 200:100", DIALECT_RC, VERDICT_FAILED},
        {"200 OK\nx-amz-rdma-reply: 200", DIALECT_RC, VERDICT_UNMARKED},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct text head = {0};
        struct response response = {0};
        text_format(&head, "HTTP/1.1 %s\n\n", cases[i].head);
        assert_true(response_parse(&response, &head));
        assert_int_equal(dialect_judge(dialect_get(cases[i].dialect), &response, 256), cases[i].verdict);
        response_free(&response);
        text_free(&head);
    }
}

int main(void)
{
    setenv("S3SHUNT_ENDPOINTS", "store.test,http://[::1]:9000", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_listed_hosts_and_their_buckets_match),
        cmocka_unit_test(the_query_decides_the_call),
        cmocka_unit_test(ranges_read_back_as_written),
        cmocka_unit_test(an_endless_head_is_refused),
        cmocka_unit_test(tokens_are_spelt_as_published),
        cmocka_unit_test(only_an_exact_reply_confirms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
