// When the program's host memory is registered, and when its keys are revoked.
#include "core/buffer/buffer.h"
#include "tests/cuda/fake_region.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static char bytes[8192];
static const struct grant put = {.party = 1}, get = {.remote_write = true, .party = 1}, other_put = {.party = 2};

// One whole transfer. Whether it was offered a region.
static bool transfer(struct buffer *buffer, const struct grant *grant)
{
    struct buffer_use *use = buffer_use_begin(buffer);
    bool direct = buffer_region(use, grant) != NULL;
    buffer_use_end(use);
    return direct;
}

static int reset(void **state)
{
    int leaked = fake_fabric.live;
    fake_fabric = (struct fake_fabric){0};
    return leaked;
}

static void registration_lasts_while_any_handle_names_the_bytes(void **state)
{
    struct buffer *first = buffer_name(bytes + 1, 100), *second = buffer_name(bytes + 1, 100);
    assert_int_equal(fake_fabric.attempts, 0);
    assert_true(transfer(first, &put));
    buffer_release(first);
    struct buffer_use *use = buffer_use_begin(second);
    struct region *region = buffer_region(use, &put);
    assert_ptr_equal(region->data, bytes + 1);
    assert_int_equal(region->size, 100);
    buffer_release(second);
    assert_int_equal(fake_fabric.live, 1);
    buffer_use_end(use);
    assert_int_equal(fake_fabric.wraps, 1);
    assert_int_equal(fake_fabric.live, 0);
}

static void another_grant_revokes_overlapping_keys_only(void **state)
{
    struct buffer *low = buffer_name(bytes, 100), *middle = buffer_name(bytes + 99, 100),
                  *high = buffer_name(bytes + 199, 100);
    assert_true(transfer(low, &put) && transfer(middle, &put) && transfer(high, &put));
    assert_int_equal(fake_fabric.live, 3);
    assert_true(transfer(high, &get));
    assert_int_equal(fake_fabric.live, 3);
    assert_true(transfer(low, &other_put));
    assert_int_equal(fake_fabric.live, 2);
    assert_int_equal(fake_fabric.wraps, 5);
    buffer_release(low);
    buffer_release(middle);
    buffer_release(high);
}

static void a_copied_transfer_revokes_other_keys_too(void **state)
{
    struct buffer *buffer = buffer_name(bytes, 100);
    assert_true(transfer(buffer, &put));
    struct buffer_use *use = buffer_use_begin(buffer);
    buffer_use_for(use, false, put.party);
    assert_int_equal(fake_fabric.live, 1);
    buffer_use_for(use, false, 0);
    assert_int_equal(fake_fabric.live, 0);
    buffer_use_end(use);
    buffer_release(buffer);
}

static void a_key_in_use_is_shared_or_makes_others_copy(void **state)
{
    struct buffer *buffer = buffer_name(bytes, 100), *part = buffer_name(bytes + 10, 10);
    struct buffer_use *use = buffer_use_begin(buffer);
    assert_non_null(buffer_region(use, &put));
    assert_true(transfer(buffer, &put));
    assert_false(transfer(buffer, &other_put));
    assert_false(transfer(part, &get));
    assert_null(buffer_region(use, &other_put));
    assert_int_equal(fake_fabric.attempts, 1);
    buffer_use_end(use);
    assert_true(transfer(part, &get));
    assert_int_equal(fake_fabric.live, 1);
    buffer_release(buffer);
    buffer_release(part);
}

static void a_refusal_is_remembered_by_direction(void **state)
{
    struct buffer *buffer = buffer_name(bytes, 100);
    fake_fabric.address_answer = REASON_FAILED;
    assert_false(transfer(buffer, &get));
    fake_fabric.address_answer = REASON_NONE;
    assert_false(transfer(buffer, &get));
    assert_int_equal(fake_fabric.attempts, 1);
    assert_true(transfer(buffer, &put));
    buffer_release(buffer);
}

static void the_memlock_limit_is_remembered_across_buffers(void **state)
{
    fake_fabric.address_answer = REASON_MEMLOCK;
    for (int i = 0; i < 3; i++) {
        struct buffer *buffer = buffer_name(bytes + i, 8000);
        assert_false(transfer(buffer, &put));
        buffer_release(buffer);
    }
    assert_int_equal(fake_fabric.attempts, 1);
}

static void a_failed_region_goes_with_its_transfer(void **state)
{
    struct buffer *buffer = buffer_name(bytes, 100);
    struct buffer_use *use = buffer_use_begin(buffer);
    assert_non_null(buffer_region(use, &get));
    buffer_region_failed(use);
    assert_null(buffer_region(use, &get));
    assert_false(transfer(buffer, &get));
    assert_int_equal(fake_fabric.live, 1);
    buffer_use_end(use);
    assert_int_equal(fake_fabric.live, 0);
    assert_false(transfer(buffer, &put));
    buffer_release(buffer);
}

static void a_forked_child_leaves_the_parents_registration_alone(void **state)
{
    struct buffer *buffer = buffer_name(bytes, 100);
    struct buffer_use *use = buffer_use_begin(buffer);
    static struct region *volatile parents;
    parents = buffer_region(use, &put);
    pid_t child = fork();
    if (child == 0) {
        bool registered_anew = transfer(buffer, &put) && fake_fabric.wraps == 2;
        buffer_use_end(use);
        buffer_release(buffer);
        _exit(parents && registered_anew && fake_fabric.live == 1 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    buffer_use_end(use);
    buffer_release(buffer);
}

static void the_parent_registers_anew_after_a_fork(void **state)
{
    struct buffer *buffer = buffer_name(bytes, 100);
    assert_true(transfer(buffer, &put));
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    assert_true(transfer(buffer, &put) && transfer(buffer, &put));
    assert_int_equal(fake_fabric.wraps, 2);
    buffer_release(buffer);
}

static void *churn(void *grant)
{
    for (int i = 0; i < 2000; i++) {
        struct buffer *buffer = buffer_name(bytes + i % 3, 100);
        struct buffer_use *use = buffer_use_begin(buffer);
        struct region *region = buffer_region(use, grant);
        bool wrong = region && region->grant.party != ((struct grant *)grant)->party;
        buffer_use_end(use);
        buffer_release(buffer);
        if (wrong)
            return grant;
    }
    return NULL;
}

static void threads_get_only_their_own_grant(void **state)
{
    const struct grant *grants[] = {&put, &put, &other_put};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, (void *)grants[i]), 0);
    for (int i = 0; i < 3; i++) {
        void *wrong;
        pthread_join(threads[i], &wrong);
        assert_null(wrong);
    }
}

static void memory_that_would_fault_is_an_error(void **state)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), byte;
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    struct buffer *read_only = buffer_name(pages, page), *too_long = buffer_name(pages, page + 1);

    struct buffer_use *use = buffer_use_begin(too_long);
    assert_non_null(strstr(buffer_use_error(use), "neither readable"));
    assert_false(buffer_read(use, 0, &byte, 1));
    buffer_use_end(use);

    assert_true(transfer(read_only, &put));
    assert_false(transfer(read_only, &get));
    use = buffer_use_begin(read_only);
    assert_true(buffer_read(use, 0, &byte, 1));
    assert_false(buffer_write(use, 0, &byte, 1));
    assert_non_null(strstr(buffer_use_error(use), "read-only"));
    buffer_use_end(use);
    buffer_release(read_only);
    buffer_release(too_long);
    munmap(pages, 2 * page);
}

static void none_of_this_loaded_cuda(void **state)
{
    assert_false(address_is_on_device(bytes));
    assert_null(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, reset)
    const struct CMUnitTest tests[] = {
        TEST(registration_lasts_while_any_handle_names_the_bytes),
        TEST(another_grant_revokes_overlapping_keys_only),
        TEST(a_copied_transfer_revokes_other_keys_too),
        TEST(a_key_in_use_is_shared_or_makes_others_copy),
        TEST(a_refusal_is_remembered_by_direction),
        TEST(the_memlock_limit_is_remembered_across_buffers),
        TEST(a_failed_region_goes_with_its_transfer),
        TEST(a_forked_child_leaves_the_parents_registration_alone),
        TEST(the_parent_registers_anew_after_a_fork),
        TEST(threads_get_only_their_own_grant),
        TEST(memory_that_would_fault_is_an_error),
        TEST(none_of_this_loaded_cuda),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
