// The cgroup reader, on made-up copies of /proc/self and of the hierarchy.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/fabric/cgroup.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void put(const char *path, const char *text)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char folder[128];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void put_number(const char *path, const char *prefix, int64_t number)
{
    char text[128];
    snprintf(text, sizeof text, "%s%lld\n", prefix, (long long)number);
    put(path, text);
}

static int64_t headroom(void)
{
    return cgroup_headroom("self", CGROUP_UNLIMITED);
}

static int enter_scratch(void **state)
{
    char *folder = *state = strdup("/tmp/cgroup_test.XXXXXX");
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int leave_scratch(void **state)
{
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

static void no_limit_without_files(void **state)
{
    (void)state;
    assert_int_equal(headroom(), CGROUP_UNLIMITED);
    put("self/cgroup", "0::/\n");
    put("self/mountinfo", "junk\n - \n1 - cgroup2\n30 20 0:26 / v2 rw - cgroup2 cgroup2 rw\n");
    put("v2/memory.max", "max\n");
    assert_int_equal(headroom(), CGROUP_UNLIMITED);
    put("v2/memory.high", "700\n");
    assert_int_equal(headroom(), 700);
}

static void tightest_level_of_v2_counts_and_cache_is_free(void **state)
{
    (void)state;
    put("self/cgroup", "0::/job/step\n");
    put("self/mountinfo", "29 20 0:25 / run rw - tmpfs tmpfs rw\n30 20 0:26 / v2 rw shared:4 - cgroup2 none rw\n");
    unsigned seed = 1;
    for (int round = 0; round < 100; round++) {
        const char *levels[] = {"v2", "v2/job", "v2/job/step"};
        int64_t expected = CGROUP_UNLIMITED;
        for (size_t i = 0; i < 3; i++) {
            int64_t limit = (int64_t)rand_r(&seed) << 8, used = (int64_t)rand_r(&seed) << 6, cache = rand_r(&seed);
            char path[64];
            snprintf(path, sizeof path, "%s/memory.max", levels[i]);
            put_number(path, "", limit);
            snprintf(path, sizeof path, "%s/memory.current", levels[i]);
            put_number(path, "", used + cache + 5);
            snprintf(path, sizeof path, "%s/memory.stat", levels[i]);
            put_number(path, "file 99999\nshmem 77\ninactive_file 5\nactive_file ", cache);
            int64_t left = limit > used ? limit - used : 0;
            expected = left < expected ? left : expected;
        }
        assert_int_equal(headroom(), expected);
    }
}

static void v1_in_a_container_sees_the_limit_above_it(void **state)
{
    (void)state;
    put("self/cgroup", "5:cpu:/\n4:blkio,memory:/pod/box\n0::/\n");
    put("self/mountinfo", "1 0 0:1 / v2 rw - cgroup2 cgroup2 rw\n2 0 0:2 / cpu rw - cgroup cgroup rw,cpu\n"
                          "3 0 0:3 /po other rw - cgroup cgroup rw,blkio,memory\n"
                          "4 0 0:3 /pod/box v1 rw - cgroup cgroup rw,blkio,memory\n");
    put("v2/memory.max", "1\n");
    put("v1/memory.limit_in_bytes", "9223372036854771712\n");
    put("v1/memory.usage_in_bytes", "900\n");
    assert_int_equal(headroom(), CGROUP_UNLIMITED);
    put("v1/memory.stat",
        "active_file 1\nhierarchical_memory_limit 1000\ntotal_inactive_file 300\ntotal_active_file 20\n");
    assert_int_equal(headroom(), 420);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(no_limit_without_files, enter_scratch, leave_scratch),
        cmocka_unit_test_setup_teardown(tightest_level_of_v2_counts_and_cache_is_free, enter_scratch, leave_scratch),
        cmocka_unit_test_setup_teardown(v1_in_a_container_sees_the_limit_above_it, enter_scratch, leave_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
