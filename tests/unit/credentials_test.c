#include "core/auth/credentials_file.h"
#include "core/base/text.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define PROFILE(name, id, secret) "[" name "]\naws_access_key_id = " id "\naws_secret_access_key = " secret "\n"
#define ONE_OF(...) ((const char *[]){__VA_ARGS__}[(size_t)random() % COUNT(((const char *[]){__VA_ARGS__}))])

static time_t clock_lead;

// Replaces libc's, so that files can look old without a wait.
time_t time(time_t *out) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec + clock_lead;
    return now.tv_sec + clock_lead;
}

static void write_file(const char *path, const char *content)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(content, file);
    assert_int_equal(fclose(file), 0);
}

// Expects "secret@source:profile " for each entry. A NULL key id asks for the default identity.
static void assert_found(const char *key_id, const char *expected)
{
    struct credentials found = {0};
    struct text listed = {0};
    if (key_id)
        credentials_find(key_id, &found);
    else
        assert_int_equal(credentials_default(&found), *expected != '\0');
    for (size_t i = 0; i < found.count; i++)
        text_format(&listed, "%s@%s:%s ", found.items[i].secret, basename(found.items[i].source),
                    found.items[i].profile);
    assert_string_equal(text_string(&listed), expected);
    credentials_free(&found);
    text_free(&listed);
}

static void add_setting(struct text *file, const char *name, const char *value, const char *end)
{
    const char *quote = ONE_OF("", "", "\"", "'");
    text_format(file, "%s%s%s%s%s%s%s%s", ONE_OF("", "  ", "\t"), name, ONE_OF("=", " = ", "\t=\t", ": "), quote, value,
                quote, ONE_OF("", "  ", "\xc2\xa0", " # note", " ; note"), end);
    text_format(file, "%s%s", ONE_OF("", "# aws_access_key_id = OLD", "  ; note", "s3 =\n  addressing_style = path"),
                end);
}

static void files_as_people_save_them_read_like_clean_ones(void **state)
{
    (void)state;
    static char token[9000];
    memset(token, 't', sizeof token - 1);
    for (int round = 0; round < 300; round++) {
        struct text file = {0};
        const char *end = ONE_OF("\n", "\r\n", "\r");
        text_add(&file, ONE_OF("", "\xef\xbb\xbf"));
        for (int profile = 0; profile < 3; profile++) {
            text_format(&file, "%s%060d%s%s", ONE_OF("[", " [ ", "[profile "), profile, ONE_OF("]", " ] # x"), end);
            long first = random();
            for (long field = first; field < first + 3; field++) {
                if (field % 3 == 0)
                    add_setting(&file, ONE_OF("aws_access_key_id", "AWS_ACCESS_KEY_ID"), "KEY", end);
                else if (field % 3 == 1)
                    add_setting(&file, ONE_OF("aws_secret_access_key", "Aws_Secret_Access_Key"), "a/b+c=#d;e:f", end);
                else
                    add_setting(&file, "aws_session_token", token, end);
            }
        }
        struct credentials found = {0};
        credentials_parse(file.data, file.length - (size_t)random() % 2, "file", &found);
        assert_int_equal(found.count, 3);
        for (size_t i = 0; i < found.count; i++) {
            assert_string_equal(found.items[i].key_id, "KEY");
            assert_string_equal(found.items[i].secret, "a/b+c=#d;e:f");
            assert_string_equal(found.items[i].session_token, token);
            assert_int_equal(strlen(found.items[i].profile), 60);
            assert_int_equal(found.items[i].profile[59], '0' + i);
        }
        credentials_free(&found);
        text_free(&file);
    }
}

static void halves_of_two_profiles_are_no_key_and_bad_lines_cost_only_themselves(void **state)
{
    (void)state;
    struct text file = {0};
    text_add(&file, "[a]\naws_access_key_id = KEY\n[b]\naws_secret_access_key = half\nstray words\n");
    text_format(&file, "aws_session_token = %0*d\n", 2 * LONGEST_CREDENTIALS_LINE, 0);
    text_add(&file, PROFILE("c", "KEY", "whole"));
    write_file("ours", file.data);
    assert_found("KEY", "whole@ours:c ");
    text_free(&file);
}

static void every_source_is_searched_in_order(void **state)
{
    (void)state;
    write_file(".aws/credentials", PROFILE("default", "KEY", "2") PROFILE("other", "OTHER", "o"));
    write_file(".aws/config", PROFILE("profile work", "KEY", "3"));
    write_file("ours", PROFILE("x", "KEY", "4"));
    assert_found(NULL, "2@credentials:default ");
    setenv("AWS_PROFILE", "work", 1);
    assert_found(NULL, "3@config:work ");
    setenv("AWS_PROFILE", "absent", 1);
    assert_found(NULL, "");
    setenv("AWS_ACCESS_KEY_ID", "KEY", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "1", 1);
    assert_found(NULL, "1@the environment: ");
    assert_found("KEY", "1@the environment: 2@credentials:default 3@config:work 4@ours:x ");
    assert_found("key", "");
    unsetenv("AWS_ACCESS_KEY_ID");

    write_file("moved", PROFILE("m", "KEY", "5"));
    setenv("AWS_SHARED_CREDENTIALS_FILE", "~/moved", 1);
    setenv("AWS_CONFIG_FILE", "/dev/null", 1);
    assert_found("KEY", "5@moved:m 4@ours:x ");
    setenv("AWS_SHARED_CREDENTIALS_FILE", "/dev/null", 1);
}

static void rotation_is_noticed(void **state)
{
    (void)state;
    write_file("ours", PROFILE("p", "KEY", "1"));
    assert_found("KEY", "1@ours:p ");
    write_file("ours", PROFILE("p", "KEY", "2"));
    clock_lead = 60;
    assert_found("KEY", "2@ours:p ");
    write_file("next", PROFILE("p", "KEY", "3"));
    assert_int_equal(rename("next", "ours"), 0);
    assert_found("KEY", "3@ours:p ");
    write_file("target", PROFILE("p", "KEY", "4"));
    assert_int_equal(symlink("target", "next") | rename("next", "ours"), 0);
    assert_found("KEY", "4@ours:p ");
    unlink("ours");
    assert_found("KEY", "");
}

// Whether a search for an unknown key opens our file.
static bool search_opens_the_file(void)
{
    char events[4096];
    int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    assert_true(inotify_add_watch(watcher, "ours", IN_OPEN) >= 0);
    assert_found("UNKNOWN", "");
    bool opened = read(watcher, events, sizeof events) > 0;
    close(watcher);
    return opened;
}

static void a_repeated_miss_a_huge_file_and_a_fifo_are_not_read(void **state)
{
    (void)state;
    clock_lead = 60;
    write_file("ours", PROFILE("p", "KEY", "1"));
    assert_true(search_opens_the_file());
    assert_false(search_opens_the_file());
    assert_int_equal(truncate("ours", LARGEST_CREDENTIALS_FILE + 1), 0);
    assert_false(search_opens_the_file());
    assert_int_equal(unlink("ours") | mkfifo("ours", 0600), 0);
    assert_false(search_opens_the_file());
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    char home[] = "/tmp/s3shunt-credentials-XXXXXX";
    if (!mkdtemp(home) || chdir(home) != 0 || mkdir(".aws", 0700) != 0)
        return EXIT_FAILURE;
    clearenv();
    setenv("HOME", home, 1);
    setenv("S3SHUNT_CREDENTIALS_FILE", "ours", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_save_them_read_like_clean_ones),
        cmocka_unit_test(halves_of_two_profiles_are_no_key_and_bad_lines_cost_only_themselves),
        cmocka_unit_test(every_source_is_searched_in_order),
        cmocka_unit_test(rotation_is_noticed),
        cmocka_unit_test(a_repeated_miss_a_huge_file_and_a_fifo_are_not_read),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(home, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return failures;
}
