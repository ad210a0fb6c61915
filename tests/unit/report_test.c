// The settings are read once per process, so each test writes from children.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#include <errno.h>
#include <jansson.h>
#include <signal.h>

#include "core/base/log.h"
#include "core/base/report.h"

enum { WRITERS = 4, LINES = 200 };
static char path[32];

static int make_file(void **state __attribute__((unused)))
{
    snprintf(path, sizeof path, "/tmp/report_test.XXXXXX");
    close(mkstemp(path));
    return setenv("S3SHUNT_REPORT", path, true);
}

static int remove_file(void **state __attribute__((unused)))
{
    return unlink(path);
}

static void in_children(int count, void (*work)(void))
{
    for (int child = 0; child < count; child++)
        if (fork() == 0) {
            srand((unsigned)child + 1);
            work();
            _exit(0);
        }
    for (int status; count > 0; count--) {
        assert_true(wait(&status) > 0);
        assert_int_equal(status, 0);
    }
}

static void write_any_bytes(void)
{
    for (int line = 0; line < LINES; line++) {
        char bytes[6000] = "";
        for (int index = rand() % (int)(sizeof bytes - 1); index >= 0; index--)
            bytes[index] = (char)(1 + rand() % 255);
        report_write(&(struct report_line){.op = "GET", .path = bytes, .detail = bytes, .bytes = 5 * GIB});
        report_note_libcurl();
        closefrom(3);
    }
}

static void lines_stay_whole_and_valid(void **state __attribute__((unused)))
{
    in_children(WRITERS, write_any_bytes);
    FILE *file = fopen(path, "r");
    char *line = NULL;
    int count = 0;
    for (size_t size; getline(&line, &size, file) > 0; count++) {
        json_auto_t *parsed = json_loads(line, 0, NULL);
        assert_non_null(parsed);
        assert_int_equal(json_integer_value(json_object_get(parsed, "bytes")), 5 * GIB);
        assert_null(strchr(json_string_value(json_object_get(parsed, "path")), '?'));
    }
    assert_int_equal(count, WRITERS * LINES);
    free(line);
    fclose(file);
}

static void write_where_it_would_raise_signals(void)
{
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    if (pipe(ends) != 0 || dup2(ends[1], STDERR_FILENO) < 0 || close(ends[0]) != 0 ||
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) != 0)
        _exit(1);
    errno = EDOM;
    report_write(&(struct report_line){.op = "PUT"});
    log_message(LOG_ERROR, "nobody is listening");
    _exit(errno != EDOM);
}

static void a_failed_write_does_not_disturb_the_program(void **state __attribute__((unused)))
{
    in_children(1, write_where_it_would_raise_signals);
}

static void log_the_same_twice(void)
{
    if (!freopen(path, "w", stderr))
        _exit(1);
    log_message(LOG_WARNING, "two\nlines \033[31m");
    log_message(LOG_WARNING, "two\nlines \033[31m");
    log_message(LOG_INFO, "not at this level");
}

static void a_warning_is_one_plain_line_once(void **state __attribute__((unused)))
{
    in_children(1, log_the_same_twice);
    char logged[200] = "";
    FILE *file = fopen(path, "r");
    assert_true(fread(logged, 1, sizeof logged - 1, file) > 0);
    fclose(file);
    assert_memory_equal(logged, "s3shunt: report_test[", strlen("s3shunt: report_test["));
    assert_string_equal(strchr(logged, ']'), "]: warning: two\\x0alines \\x1b[31m\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(lines_stay_whole_and_valid, make_file, remove_file),
        cmocka_unit_test_setup_teardown(a_failed_write_does_not_disturb_the_program, make_file, remove_file),
        cmocka_unit_test_setup_teardown(a_warning_is_one_plain_line_once, make_file, remove_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
