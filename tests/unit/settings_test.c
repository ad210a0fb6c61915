#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "core/base/process.h"
#include "core/base/settings_reading.h"
#include "core/base/text.h"
#include "core/s3/target.h"

static struct settings_reading reading;

static const struct settings *read_from(const char *const *variables)
{
    char **real = environ;
    environ = (char **)variables;
    settings_reading_free(&reading);
    settings_read(&reading, "/start");
    environ = real;
    return &reading.settings;
}
#define READ(...) read_from((const char *[]){__VA_ARGS__, NULL})

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' lacks '%s'", text, part);
}

static void defaults_are_as_documented(void **state __attribute__((unused)))
{
    const struct settings *settings = READ("S3SHUNT_MODE=", "S3SHUNT_REPORT= ", "S3SHUNT_DEVICES=All");
    assert_int_equal(reading.problem_count, 0);
    assert_int_equal(settings->mode, MODE_AUTO);
    assert_int_equal(settings->log_level, LOG_WARNING);
    assert_int_equal(settings->min_size, MIB);
    assert_int_equal(settings->memory, GIB);
    assert_int_equal(settings->split_above, 512 * MIB);
    assert_int_equal(settings->window, 8 * MIB);
    assert_int_equal(settings->depth, 8);
    assert_int_equal(settings->chunk, 16 * KIB);
    assert_int_equal(settings->dc_key, 0xffeeddcc);
    assert_int_equal(settings->endpoint_count + settings->device_count, 0);
    assert_true(!settings->report && !settings->listen && !settings->credentials_file);
}

static void values_as_people_type_them(void **state __attribute__((unused)))
{
    const struct settings *settings =
        READ("S3SHUNT_MODE= 'Require'\r\n", "S3SHUNT_LOG=WARN # for now", "S3SHUNT_MEMORY=\xef\xbb\xbf\"1.5 GB\"",
             "S3SHUNT_MIN_SIZE=0", "S3SHUNT_DEPTH=010", "S3SHUNT_DC_KEY=0XAB", "S3SHUNT_LISTEN=[::1]:18515 ",
             "S3SHUNT_REPORT=\"it's #1.jsonl\"\r", "S3SHUNT_CREDENTIALS_FILE=~/keys", "HOME=/home/me",
             "S3SHUNT_DEVICES=mlx5_0:2; GID = 3;tc=106, mlx5_1;sl=0;pkey=0x8001,");
    assert_int_equal(reading.problem_count, 0);
    assert_int_equal(settings->mode, MODE_REQUIRE);
    assert_int_equal(settings->memory, 1536 * MIB);
    assert_int_equal(settings->min_size, 1);
    assert_int_equal(settings->depth, 10);
    assert_int_equal(settings->dc_key, 0xab);
    assert_string_equal(settings->listen, "[::1]:18515");
    assert_string_equal(settings->report, "/start/it's #1.jsonl");
    assert_string_equal(settings->credentials_file, "/home/me/keys");
    assert_int_equal(settings->device_count, 2);
    const struct device_setting *first = &settings->devices[0], *second = &settings->devices[1];
    assert_string_equal(first->name, "mlx5_0");
    assert_true(first->port == 2 && first->gid_index == 3 && first->traffic_class == 106 && first->service_level == -1);
    assert_true(second->port == -1 && second->service_level == 0 && second->partition_key == 0x8001);
}

static void a_bad_value_gets_one_message_that_names_the_cause(void **state __attribute__((unused)))
{
    static const char *const cases[][2] = {
        {"S3SHUNT_MODE=fast", "auto, off or require"},
        {"S3SHUNT_LOG=loud", "info or debug"},
        {"S3SHUNT_MIN_SIZE=-1", "such as"},
        {"S3SHUNT_MIN_SIZE=1,5G", "such as"},
        {"S3SHUNT_MIN_SIZE=1.5", "needs a unit"},
        {"S3SHUNT_MEMORY=512", "with its unit"},
        {"S3SHUNT_MEMORY=17179869185G", "too large"},
        {"S3SHUNT_DEPTH=0", "from 1 to 64"},
        {"S3SHUNT_DC_KEY=0x", "whole number"},
        {"S3SHUNT_LISTEN=eth0", "IP address"},
        {"S3SHUNT_DEVICES=mlx5_0;sl=16", "0 to 15"},
        {"S3SHUNT_DEVICES=mlx5_0,gid=3", "semicolons"},
        {"S3SHUNT_ENDPOINTS=http://host/bucket", "leave out the bucket"},
        {"S3SHUNT_ENDPOINTS=s3://bucket", "starts with http"},
        {"S3SHUNT_ENDPOINTS=good,host:65536", "port"},
        {"S3SHUNT_ENDPOINTS=fe80::1", "brackets"},
        {"S3SHUNT_ENDPOINTS=*", "host[:port]"},
        {"S3SHUNT_ENDPOINTS=host,trusted", "after a semicolon"},
        {"S3SHUNT_ENDPOINTS=host;trustd", "options are"},
        {"S3SHUNT_ENDPOINTS=host;dialect=v3", "dialects are"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        const struct settings *settings = READ(cases[index][0]);
        assert_true(settings->broken && settings->endpoint_count == 0);
        assert_int_equal(reading.problem_count, 1);
        assert_memory_equal(reading.problems[0].cause, cases[index][0], strcspn(cases[index][0], "="));
        assert_contains(reading.problems[0].remedy, cases[index][1]);
    }
}

static void secrets_are_not_repeated(void **state __attribute__((unused)))
{
    READ("S3SHUNT_ENDPOINTS=http://me:hun,ter2@host", "S3SHUNT_DC_KEY=hunter2", "S3SHUNT_SECRET=hunter2",
         "S3SHUNT_LISTEN=http://host/?X-Amz-Signature=hunter2");
    assert_int_equal(reading.problem_count, 4);
    for (size_t index = 0; index < reading.problem_count; index++)
        assert_true(!strstr(reading.problems[index].cause, "ter2") && !strstr(reading.problems[index].remedy, "ter2"));
}

static void aws_variables_stand_in_quietly(void **state __attribute__((unused)))
{
    assert_string_equal(READ("AWS_ENDPOINT_URL=http://a", "AWS_ENDPOINT_URL_S3=http://b")->endpoints->host, "b");
    assert_string_equal(READ("AWS_ENDPOINT_URL=http://a", "S3SHUNT_ENDPOINTS=c")->endpoints->host, "c");
    assert_string_equal(READ("AWS_ENDPOINT_URL=http://a", "S3SHUNT_ENDPOINTS=")->endpoints->host, "a");
    const struct settings *settings = READ("AWS_ENDPOINT_URL=http://a/storage/v1");
    assert_true(!settings->broken && settings->endpoint_count == 0 && reading.problems[0].level == LOG_INFO);
}

static void the_nearest_name_is_suggested(void **state __attribute__((unused)))
{
    static const char *const cases[][2] = {
        {"S3SHUNT_ENDPOINT=x", "S3SHUNT_ENDPOINTS"}, {"S3SHUNT_MINSIZE=x", "S3SHUNT_MIN_SIZE"},
        {"S3SHUNT_LOG_LEVEL=x", "S3SHUNT_LOG"},      {"s3shunt_mode=x", "S3SHUNT_MODE"},
        {"S3SHUNT_REPROT=x", "S3SHUNT_REPORT"},
    };
    for (size_t index = 0; index < COUNT(cases); index++) {
        assert_false(READ(cases[index][0])->broken);
        assert_contains(reading.problems[0].remedy, cases[index][1]);
    }
}

static long matched(bool https, const char *host, uint16_t port)
{
    const struct endpoint_setting *found =
        endpoint_find(&(struct url){.https = https, .host = {host, strlen(host)}, .port = port});
    return found ? found - settings_get()->endpoints : -1;
}

static void only_listed_hosts_match(void **state __attribute__((unused)))
{
    setenv("S3SHUNT_ENDPOINTS", "s3.test, http://10.0.0.1:9000, https://eu.s3.test:443, [::1]:9000", true);
    assert_int_equal(matched(false, "S3.test", 80), 0);
    assert_int_equal(matched(true, "bucket.s3.test", 443), 0);
    assert_int_equal(matched(true, "bucket.eu.s3.test", 443), 2);
    assert_int_equal(matched(false, "10.0.0.1", 9000), 1);
    assert_int_equal(matched(true, "[::1]", 9000), 3);
    assert_int_equal(matched(false, "s3.test", 443), -1);
    assert_int_equal(matched(false, "nots3.test", 80), -1);
    assert_int_equal(matched(false, "s3.test.other", 80), -1);
    assert_int_equal(matched(true, "10.0.0.1", 9000), -1);
    assert_int_equal(matched(false, "110.0.0.1", 9000), -1);
    assert_int_equal(matched(false, "a.10.0.0.1", 9000), -1);
}

static void lists_have_limits(void **state __attribute__((unused)))
{
    struct text list = {0};
    text_add(&list, "S3SHUNT_ENDPOINTS=");
    for (int count = 1; count <= MAX_ENDPOINTS + 1; count++) {
        text_format(&list, "host%d,", count);
        assert_int_equal(READ(list.data)->broken, count > MAX_ENDPOINTS);
    }
    text_free(&list);
}

#define ANY(...) ((const char *[]){__VA_ARGS__})[(size_t)rand() % COUNT(((const char *[]){__VA_ARGS__}))]

static void add_untidily(struct text *text, const char *word)
{
    for (; *word; word++)
        text_format(text, "%c", *word >= 'a' && *word <= 'z' && rand() % 3 == 0 ? *word - 'a' + 'A' : *word);
}

static void add_endpoint(struct text *text, const struct endpoint_setting *endpoint)
{
    add_untidily(text, (const char *[]){"", "http://", "https://"}[endpoint->scheme]);
    add_untidily(text, endpoint->host);
    if (endpoint->port || (endpoint->scheme != SCHEME_ANY && rand() % 2))
        text_format(text, ":%d", endpoint->port ? endpoint->port : endpoint->scheme == SCHEME_HTTP ? 80 : 443);
    text_add(text, ANY("", "/"));
    const char *options[] = {endpoint->trusted ? "trusted" : "", endpoint->cleartext ? "cleartext" : "", "dialect"};
    for (size_t index = 0; index < COUNT(options); index++) {
        text_add(text, ANY(";", " ; ", "; "));
        add_untidily(text, options[index]);
    }
    text_add(text, ANY("=", " = "));
    add_untidily(text, dialect_name(endpoint->dialect));
}

static void untidy_lists_read_like_clean_ones(void **state __attribute__((unused)))
{
    srand(1);
    for (int round = 0; round < 2000; round++) {
        struct endpoint_setting wanted[3];
        struct text typed = {0};
        text_format(&typed, "S3SHUNT_ENDPOINTS=%s", ANY("", " ", "\"", "\xef\xbb\xbf", "# servers\r\n"));
        for (size_t index = 0; index < COUNT(wanted); index++) {
            wanted[index] = (struct endpoint_setting){.host = ANY("s3.test", "10.1.2.3", "[fd00::a]", "my_host-1"),
                                                      .port = rand() % 2 ? 0 : 1024 + rand() % 60000,
                                                      .scheme = rand() % 3,
                                                      .dialect = rand() % DIALECT_COUNT,
                                                      .trusted = rand() % 2,
                                                      .cleartext = rand() % 2};
            add_endpoint(&typed, &wanted[index]);
            text_add(&typed, ANY(",", " , ", " ", "\r\n", ",\n\n", "\", \"", " # one\n"));
        }
        const struct settings *settings = READ(typed.data);
        assert_int_equal(settings->endpoint_count, COUNT(wanted));
        for (size_t index = 0; index < COUNT(wanted); index++) {
            const struct endpoint_setting *got = &settings->endpoints[index], *want = &wanted[index];
            assert_string_equal(got->host, want->host);
            assert_true(got->port == want->port && got->scheme == want->scheme && got->dialect == want->dialect &&
                        got->trusted == want->trusted && got->cleartext == want->cleartext);
        }
        text_free(&typed);
    }
}

static void sizes_survive_any_spelling(void **state __attribute__((unused)))
{
    srand(2);
    for (int round = 0; round < 2000; round++) {
        int power = 1 + rand() % 3;
        uint64_t count = 1 + (uint64_t)rand() % 1023, size = count << (10 * power), again;
        struct text typed = {0};
        text_format(&typed, "S3SHUNT_MIN_SIZE=%lu%s%s", count, ANY("", ".0"), ANY("", " ", "\xc2\xa0"));
        add_untidily(&typed, (const char *[]){"", "k", "m", "g"}[power]);
        add_untidily(&typed, ANY("", "b", "i", "ib"));
        assert_int_equal(READ(typed.data)->min_size, size);
        assert_null(value_parse_size(size_text(size).text, &again));
        assert_int_equal(again, size);
        text_free(&typed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_as_documented),
        cmocka_unit_test(values_as_people_type_them),
        cmocka_unit_test(a_bad_value_gets_one_message_that_names_the_cause),
        cmocka_unit_test(secrets_are_not_repeated),
        cmocka_unit_test(aws_variables_stand_in_quietly),
        cmocka_unit_test(the_nearest_name_is_suggested),
        cmocka_unit_test(only_listed_hosts_match),
        cmocka_unit_test(lists_have_limits),
        cmocka_unit_test(untidy_lists_read_like_clean_ones),
        cmocka_unit_test(sizes_survive_any_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
