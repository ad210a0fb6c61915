// Which buffer the pool hands out, and the limits that it keeps.
#include "tests/fabric/world.h"

#include <stdio.h>
#include <sys/mman.h>

#define GET get_grant(TRANSPORT_DC)

static enum reason take_between(size_t least, size_t wanted, struct region **region)
{
    struct grant grant = GET;
    return pool_take(least, wanted, &grant, region);
}

static void warm_pool_calls_nothing(void **state)
{
    struct region *older = take(MIB, GET), *newer = take(MIB, GET), *put = take(MIB, put_grant(TRANSPORT_DC));
    pool_give(older);
    pool_give(newer);
    pool_give(put);
    uint64_t calls = counters().calls;
    for (int i = 0; i < 1000; i++) {
        assert_ptr_equal(take(MIB - (size_t)i, GET), newer);
        struct ticket ticket = open_all(newer);
        ticket_close(&ticket, TICKET_CONFIRMED);
        pool_give(newer);
    }
    assert_int_equal(counters().calls, calls);
}

static void sizes_waste_little(void **state)
{
    assert_int_equal(region_size(take(1, GET)), 64 * KIB);
    assert_int_equal(region_size(take(MIB, GET)), MIB);
    unsigned seed = 1;
    for (int i = 0; i < 12; i++) {
        size_t size = MIB + (size_t)rand_r(&seed) % (MIB << i % 5), got = region_size(take(size, GET));
        assert_true(got - size <= size / 4);
    }
    struct region *huge = take(64 * MIB, GET), *none;
    pool_give(huge);
    assert_ptr_not_equal(take(MIB, GET), huge);
    assert_ptr_equal(take(40 * MIB, GET), huge);
    assert_int_equal(take_between(4 * GIB + 1, 5 * GIB, &none), REASON_MEMORY);
}

static void maps_transparent_huge_pages_that_no_child_gets(void **state)
{
    uintptr_t data = (uintptr_t)region_data(take(4 * MIB, GET)) - 2 * KIB;
    assert_int_equal(data % (2 * MIB), 0);
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512];
    bool inside = false;
    while (fgets(line, sizeof line, maps) && !(inside && strncmp(line, "VmFlags:", 8) == 0))
        inside |= strtoull(line, NULL, 16) == data;
    fclose(maps);
    assert_true(inside && strstr(line, " dc") && !strstr(line, " ht"));
    assert_true(strstr(line, " hg") || access("/sys/kernel/mm/transparent_hugepage", F_OK) != 0);
}

// malloc's large blocks start 16 bytes into a page, and some processors copy slowly between such near neighbours.
static void buffers_start_in_the_middle_of_a_page(void **state)
{
    for (size_t size = 1; size <= 16 * MIB; size *= 16) {
        struct region *region = take(size, GET);
        assert_int_equal((uintptr_t)region_data(region) % (4 * KIB), 2 * KIB);
        memset(region_data(region), 1, region_size(region));
    }
}

static void shrinks_and_evicts_within_the_setting(void **state)
{
    setenv("S3SHUNT_MEMORY", "12m", 1);
    struct region *first = take(8 * MIB, GET), *second, *third;
    assert_int_equal(take_between(MIB, 8 * MIB, &second), REASON_NONE);
    assert_int_equal(region_size(second), 4 * MIB);
    assert_int_equal(take_between(64 * KIB, MIB, &third), REASON_MEMORY);
    assert_null(third);

    pool_give(second);
    assert_int_equal(take_between(MIB, 8 * MIB, &third), REASON_NONE);
    assert_int_equal(counters().registration_attempts, 2);
    pool_give(third);
    pool_give(first);
    assert_int_equal(take_between(13 * MIB, 13 * MIB, &third), REASON_MEMORY);
    assert_int_equal(counters().live_regions, 2);
    take(12 * MIB, GET);
    assert_int_equal(counters().live_regions, 1);
    assert_int_equal(counters().peak_bytes, 12 * MIB);
}

static void wrapped_memory_counts_too(void **state)
{
    setenv("S3SHUNT_MEMORY", "8m", 1);
    knob("devices", "2");
    static char memory[9 << 20];
    struct grant grant = GET;
    struct region *wrapped, *pooled;
    pool_give(take(4 * MIB, grant));
    assert_int_equal(region_wrap(memory, 9 * MIB, HOST_MEMORY, 0, &grant, &wrapped), REASON_MEMORY);
    assert_int_equal(region_wrap(memory, 6 * MIB, HOST_MEMORY, 0, &grant, &wrapped), REASON_NONE);
    assert_int_equal(take_between(4 * MIB, 4 * MIB, &pooled), REASON_MEMORY);
    struct ticket tickets[50];
    for (size_t i = 0; i < COUNT(tickets); i++)
        tickets[i] = open_all(wrapped);
    for (size_t i = 0; i < COUNT(tickets); i++)
        ticket_close(&tickets[i], TICKET_CONFIRMED);
    assert_int_equal(counters().registration_attempts, 2);
    region_unwrap(wrapped);
    take(8 * MIB, grant);
    assert_int_equal(counters().peak_bytes, 8 * MIB);
}

static void shrinks_to_the_memlock_limit(void **state)
{
    knob("memlock", "3500000");
    struct region *first, *second, *third;
    assert_int_equal(take_between(MIB, 8 * MIB, &first), REASON_NONE);
    assert_int_equal(take_between(MIB, 8 * MIB, &second), REASON_NONE);
    assert_int_equal(take_between(MIB, 8 * MIB, &third), REASON_MEMLOCK);
    assert_int_equal(region_size(first) + region_size(second), 3 * MIB);
    uint64_t attempts = counters().registration_attempts;
    for (int i = 0; i < 100; i++) {
        pool_give(first);
        assert_int_equal(take_between(MIB, 8 * MIB, &first), REASON_NONE);
        assert_int_equal(take_between(MIB, 8 * MIB, &third), REASON_MEMLOCK);
    }
    assert_int_equal(counters().registration_attempts, attempts);
}

static void tiny_memlock_limit_warns_once(void **state)
{
    knob("memlock", "65536");
    int log = memfd_create("log", 0), saved = dup(STDERR_FILENO), refused = 0;
    dup2(log, STDERR_FILENO);
    struct region *region;
    for (int i = 0; i < 100; i++)
        refused += take_between(MIB, 8 * MIB, &region) == REASON_MEMLOCK;
    dup2(saved, STDERR_FILENO);
    char said[1024] = "";
    assert_true(pread(log, said, sizeof said - 1, 0) > 0);
    assert_non_null(strstr(said, "memlock"));
    assert_string_equal(strchr(said, '\n'), "\n");
    assert_int_equal(refused, 100);
    assert_true(counters().registration_attempts <= 4);
}

static void gives_idle_buffers_back(void **state)
{
    assert_int_equal(fabric_open(), REASON_NONE);
    assert_false(has_thread("s3shunt"));
    struct region *region = take(MIB, GET);
    struct ticket ticket = open_all(region);
    ticket_close(&ticket, TICKET_CONFIRMED);
    pool_give(region);
    assert_true(has_thread("s3shunt-pool"));
    assert_eventually(!has_thread("s3shunt"));
    assert_int_equal(counters().live_regions, 0);
    assert_false(server_writes(&ticket, 'x'));
    assert_int_equal(msync((void *)(ticket.address - 2 * KIB), MIB, MS_ASYNC), -1);
    assert_int_equal(get_once(TRANSPORT_DC), 1);
}

static void keeps_nothing_for_a_server_that_declines(void **state)
{
    struct region *region = take(MIB, GET);
    struct ticket ticket = open_all(region);
    ticket_close(&ticket, TICKET_UNCONFIRMED);
    pool_give(region);
    assert_false(has_thread("s3shunt"));
    assert_int_equal(msync((void *)(ticket.address - 2 * KIB), MIB, MS_ASYNC), -1);
}

static void a_full_bar_is_not_the_memlock_limit(void **state)
{
    static char device[1 << 20];
    struct grant grant = GET;
    struct region *region;
    knob("fail", "ibv_reg_mr:1");
    knob("fail_errno", "12");
    assert_int_equal(region_wrap(device, sizeof device, PEER_MEMORY, 0, &grant, &region), REASON_FAILED);
    assert_int_equal(region_size(take(8 * MIB, grant)), 8 * MIB);
}

enum { THREADS = 64, ROUNDS = 30, SLICE = 4096 };
static struct region *shared;

static void use_pool(unsigned *seed, char value)
{
    struct grant grant = rand_r(seed) % 2 ? GET : put_grant(TRANSPORT_DC);
    grant.party = (uint64_t)rand_r(seed) % 3;
    struct region *region;
    enum reason reason = pool_take(64 * KIB, 64 * KIB << rand_r(seed) % 4, &grant, &region);
    if (reason == REASON_MEMORY)
        return;
    assert_int_equal(reason, REASON_NONE);
    struct ticket ticket = open_all(region);
    memset(region_data(region), grant.remote_write ? 0 : value, region_size(region));
    assert_true(grant.remote_write ? server_writes(&ticket, value) : server_reads(&ticket, value));
    ticket_close(&ticket, rand_r(seed) % 8 ? TICKET_CONFIRMED : TICKET_UNCONFIRMED);
    assert_true(holds_only(region_data(region), region_size(region), value));
    pool_give(region);
}

static void *work(void *argument)
{
    unsigned number = (unsigned)(uintptr_t)argument, seed = number;
    for (int round = 0; round < ROUNDS; round++) {
        use_pool(&seed, (char)(number + 1));
        struct ticket ticket;
        enum reason reason = ticket_open(&ticket, shared, number * SLICE, SLICE);
        assert_int_equal(reason, REASON_NONE);
        assert_true(server_writes(&ticket, 's') || ticket_revoked(&ticket));
        ticket_close(&ticket, rand_r(&seed) % 16 ? TICKET_CONFIRMED : TICKET_UNCONFIRMED);
    }
    return NULL;
}

static void serves_many_threads_within_the_setting(void **state)
{
    setenv("S3SHUNT_MEMORY", "4m", 1);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    knob("devices", "3");
    static char memory[THREADS * SLICE];
    struct grant grant = GET;
    assert_int_equal(region_wrap(memory, sizeof memory, HOST_MEMORY, 0, &grant, &shared), REASON_NONE);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_true(holds_only(memory, sizeof memory, 's'));
    region_unwrap(shared);
    pool_give(take(4 * MIB, grant)); // so nothing is still charged
    assert_int_equal(counters().live_regions, 1);
    assert_int_equal(counters().peak_bytes, 4 * MIB);
    assert_no_leaks();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(warm_pool_calls_nothing),
        cmocka_unit_test(sizes_waste_little),
        cmocka_unit_test(maps_transparent_huge_pages_that_no_child_gets),
        cmocka_unit_test(buffers_start_in_the_middle_of_a_page),
        cmocka_unit_test(shrinks_and_evicts_within_the_setting),
        cmocka_unit_test(wrapped_memory_counts_too),
        cmocka_unit_test(shrinks_to_the_memlock_limit),
        cmocka_unit_test(tiny_memlock_limit_warns_once),
        cmocka_unit_test(gives_idle_buffers_back),
        cmocka_unit_test(keeps_nothing_for_a_server_that_declines),
        cmocka_unit_test(a_full_bar_is_not_the_memlock_limit),
        cmocka_unit_test(serves_many_threads_within_the_setting),
    };
    return run_apart(tests, COUNT(tests), argc > 1 ? argv[1] : NULL);
}
