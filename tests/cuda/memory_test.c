// core/buffer on every kind of memory, with the stand-in or a real driver.
#include "core/base/process.h"
#include "core/buffer/buffer.h"
#include "tests/cuda/fake_region.h"
#include "tests/cuda/memories.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { SIZE = 6 * MIB + 77 };
static char model[SIZE], seen[SIZE];
static const struct grant put = {.party = 1}, get = {.remote_write = true, .party = 1};

// As for POSTFIELDS, the buffer is named for this one use.
static struct buffer_use *begin(char *data, size_t size)
{
    struct buffer *buffer = buffer_name(data, size);
    struct buffer_use *use = buffer_use_begin(buffer);
    buffer_release(buffer);
    return use;
}

static void assert_works(const struct buffer_use *use, bool outcome)
{
    if (!outcome)
        fail_msg("%s", buffer_use_error(use));
}

static void assert_fails(struct buffer_use *use, bool outcome, const char *message)
{
    assert_false(outcome);
    if (!strstr(buffer_use_error(use), message))
        fail_msg("%s", buffer_use_error(use));
    buffer_use_end(use);
}

static void round_trip(char *data)
{
    static uint64_t seed;
    pattern_fill(model, SIZE, ++seed, 0);
    uint64_t crc = 0;
    struct buffer_use *use = begin(data, SIZE);
    assert_works(use, buffer_write(use, 0, model, SIZE) && buffer_crc(use, CRC_64NVME, 0, SIZE, &crc) &&
                          buffer_read(use, 0, seen, SIZE));
    buffer_use_end(use);
    assert_int_equal(crc, crc_update(CRC_64NVME, 0, model, SIZE));
    assert_true(memcmp(seen, model, SIZE) == 0);
}

static void an_uninitialised_driver_is_left_so(void **state)
{
    assert_false(address_is_on_device(model));
    CUresult (*count_devices)(int *) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuDeviceGetCount");
    char *data = memory_new(HOST, SIZE);
    round_trip(data);
    memory_free(HOST, data);
    int count;
    assert_int_equal(count_devices(&count), CUDA_ERROR_NOT_INITIALIZED);
}

static size_t below(size_t limit)
{
    return (size_t)random() % limit;
}

static void comb_at_random(struct buffer_use *use, size_t size, bool scatter)
{
    uint64_t words[200];
    size_t offset = below(size - 8), stride = below(2) ? 64 * KIB : 8 + below(5000);
    size_t count = 1 + below(MIN(200, (size - 8 - offset) / stride + 1));
    pattern_fill((char *)words, sizeof words, random(), 0);
    assert_works(use, scatter ? buffer_scatter(use, offset, stride, count, words)
                              : buffer_gather(use, offset, stride, count, words));
    for (size_t i = 0; i < count; i++) {
        if (scatter)
            memcpy(model + offset + i * stride, &words[i], 8);
        assert_memory_equal(model + offset + i * stride, &words[i], 8);
    }
}

// Runs of sequential reads and writes, with jumps, checksums and combs between them.
static void act_at_random(struct buffer_use *use, size_t size)
{
    size_t offset = below(size), action = below(7);
    if (action >= 5) {
        comb_at_random(use, size, action == 5);
        return;
    }
    for (size_t run = 1 + below(6), length; run > 0 && offset < size; run--, offset += length) {
        length = below(below(3) ? 40 * KIB : 3 * MIB);
        length = MIN(length, size - offset);
        if (action < 2) {
            pattern_fill(model + offset, length, random(), 0);
            assert_works(use, buffer_write(use, offset, model + offset, length));
        } else if (action < 4) {
            assert_works(use, buffer_read(use, offset, seen, length));
            assert_true(memcmp(seen, model + offset, length) == 0);
        } else {
            uint64_t crc;
            enum crc_kind kind = below(CRC_KIND_COUNT);
            assert_works(use, buffer_crc(use, kind, offset, length, &crc));
            assert_int_equal(crc, crc_update(kind, 0, model + offset, length));
        }
    }
}

static void random_work_matches_a_model(void **state)
{
    context_use_primary(-1);
    for (enum memory_type type = 0; type < MEMORY_TYPE_COUNT; type++) {
        print_message("%s\n", memory_type_names[type]);
        srandom(type + 1);
        char *data = memory_new(type, SIZE + 3);
        assert_int_equal(address_is_on_device(data + 3), type != HOST && type != PINNED);
        pattern_fill(model, SIZE, type, 0);
        memory_copy(type, data + 3, model, SIZE);
        struct buffer_use *use = begin(data + 3, SIZE);
        for (int i = 0; i < 120; i++)
            act_at_random(use, SIZE);
        assert_works(use, buffer_flush(use));
        memory_copy(type, seen, data + 3, SIZE);
        assert_true(memcmp(seen, model, SIZE) == 0);
        buffer_use_end(use);
        memory_free(type, data);
    }
}

static void every_checksum_of_a_large_range_is_right(void **state)
{
    size_t size = driver_is_stand_in() ? 17 * MIB + 5 : 5 * GIB + 5;
    context_use_primary(0);
    char *data = memory_new(DEVICE, size);
    uint64_t expected[CRC_KIND_COUNT] = {0}, crc;
    for (size_t done = 0, step; done < size; done += step) {
        step = MIN(SIZE, size - done);
        pattern_fill(model, step, 1, done);
        memory_copy(DEVICE, data + done, model, step);
        for (enum crc_kind kind = 0; kind < CRC_KIND_COUNT; kind++)
            expected[kind] = crc_update(kind, expected[kind], model, step);
    }
    struct buffer_use *use = begin(data, size);
    for (enum crc_kind kind = 0; kind < CRC_KIND_COUNT; kind++) {
        micros start = clock_now();
        assert_works(use, buffer_crc(use, kind, 0, size, &crc));
        print_message("%zu bytes in %lld us\n", size, (long long)(clock_now() - start));
        assert_int_equal(crc, expected[kind]);
    }
    buffer_use_end(use);
    memory_free(DEVICE, data);
}

static void the_threads_context_is_left_as_it_was(void **state)
{
    CUcontext created, others[] = {NULL, context_use_primary(0), NULL};
    CU(cuCtxCreate_v2, &created, 0, 0);
    CU(cuCtxPopCurrent_v2, &others[2]);
    CUcontext owners[] = {context_use_primary(-1), created};
    for (int owner = 0; owner < 2; owner++) {
        for (enum memory_type type = DEVICE; type < MEMORY_TYPE_COUNT; type++) {
            CU(cuCtxSetCurrent, owners[owner]);
            char *data = memory_new(type, SIZE);
            for (int other = 0; other < 3; other++) {
                CU(cuCtxSetCurrent, others[other]);
                round_trip(data);
                assert_ptr_equal(context_now(), others[other]);
            }
            CU(cuCtxSetCurrent, owners[owner]);
            memory_free(type, data);
        }
    }
    CU(cuCtxDestroy_v2, created);
}

static void a_context_may_be_destroyed_or_reset_between_transfers(void **state)
{
    for (int round = 0; round < 2; round++) {
        CUcontext created;
        CU(cuCtxCreate_v2, &created, 0, 0);
        round_trip(memory_new(DEVICE, SIZE));
        CU(cuCtxDestroy_v2, created);

        context_use_primary(0);
        round_trip(memory_new(DEVICE, SIZE));
        CU(cuCtxSetCurrent, NULL);
        CU(cuDevicePrimaryCtxReset_v2, 0);
    }
}

static void the_programs_queued_work_comes_first(void **state)
{
    for (enum memory_type type = DEVICE; type < MEMORY_TYPE_COUNT; type++) {
        context_use_primary(-1);
        char *data = memory_new(type, SIZE), last = 0;
        round_trip(data);
        memory_fill_later(data, 'q', SIZE);
        CU(cuCtxSetCurrent, NULL);
        struct buffer_use *use = begin(data, SIZE);
        assert_works(use, buffer_read(use, SIZE - 1, &last, 1));
        assert_int_equal(last, 'q');
        buffer_use_end(use);
    }
}

static void a_buffer_must_lie_in_its_allocation(void **state)
{
    context_use_primary(0);
    for (enum memory_type type = DEVICE; type < MEMORY_TYPE_COUNT; type++) {
        char *data = memory_new(type, 4 * MIB);
        struct buffer_use *use = begin(data + 1, 4 * MIB);
        assert_fails(use, buffer_write(use, 0, model, 1), "allocation ends after 4194303");
        use = begin(data + 1, 4 * MIB - 1);
        assert_fails(use, buffer_write(use, 4 * MIB - 2, model, 2), "do not fit");
        use = begin(data + 1, 4 * MIB - 1);
        assert_fails(use, buffer_gather(use, 0, SIZE_MAX / 2 + 1, 3, (uint64_t[3]){0}), "do not fit");
        memory_free(type, data);
    }
}

static void a_forked_child_gets_an_error_and_no_fault(void **state)
{
    context_use_primary(0);
    char *data = memory_new(DEVICE, SIZE);
    struct buffer_use *inherited = begin(data, SIZE);
    assert_works(inherited, buffer_read(inherited, 0, seen, 1));
    pid_t child = fork();
    if (child == 0) {
        bool refused = !buffer_read(inherited, 0, seen, 1) && buffer_use_error(begin(data, SIZE));
        buffer_use_end(inherited);
        _exit(!refused);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    buffer_use_end(inherited);
    memory_free(DEVICE, data);
}

static void many_transfers_run_at_once(void **state)
{
    enum { COUNT = 48, PART = SIZE / COUNT };
    context_use_primary(0);
    char *data = memory_new(DEVICE, SIZE);
    pattern_fill(model, SIZE, 9, 0);
    struct buffer_use *uses[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        uses[i] = begin(data + i * PART, PART);
        assert_works(uses[i], buffer_write(uses[i], 0, model + i * PART, PART));
    }
    for (size_t i = 0; i < COUNT; i++)
        buffer_use_end(uses[i]);
    memory_copy(DEVICE, seen, data, SIZE);
    assert_true(memcmp(seen, model, COUNT * PART) == 0);
    memory_free(DEVICE, data);
}

static bool registers(struct buffer *buffer, struct region *copy)
{
    struct buffer_use *use = buffer_use_begin(buffer);
    struct region *region = buffer_region(use, &get);
    if (region)
        *copy = *region;
    assert_works(use, buffer_gather(use, 0, 8, 1, (uint64_t[1]){0}));
    buffer_use_end(use);
    return region != NULL;
}

static void registration_is_by_dmabuf_or_peer_memory_and_follows_the_allocation(void **state)
{
    context_use_primary(0);
    char *data = memory_new(DEVICE, SIZE);
    struct buffer *buffer = buffer_name(data + 5000, SIZE - 5000);
    struct region region = {0};
    assert_true(registers(buffer, &region) && registers(buffer, &region));
    assert_int_equal(fake_fabric.wraps, 1);
    assert_ptr_equal(region.data, data + 5000);
    assert_int_equal(region.size, SIZE - 5000);
    print_message("the driver %s a dma-buf\n", region.dmabuf >= 0 ? "exported" : "did not export");
    if (region.dmabuf >= 0 || driver_is_stand_in()) {
        assert_true(region.dmabuf >= FIRST_OWN_DESCRIPTOR);
        assert_int_equal(region.dmabuf_offset, 5000 % sysconf(_SC_PAGESIZE));
    }

    memory_free(DEVICE, data);
    assert_ptr_equal(memory_new(DEVICE, SIZE), data);
    fake_fabric.dmabuf_answer = REASON_FAILED;
    assert_true(registers(buffer, &region));
    assert_int_equal(region.dmabuf, PEER_MEMORY);
    assert_int_equal(fake_fabric.wraps, 2);
    assert_int_equal(fake_fabric.live, 1);
    buffer_release(buffer);
    memory_free(DEVICE, data);
}

static void memory_that_does_not_register_is_not_tried_again(void **state)
{
    context_use_primary(0);
    fake_fabric = (struct fake_fabric){.address_answer = REASON_MEMLOCK, .dmabuf_answer = REASON_MEMLOCK};
    char *managed = memory_new(MANAGED, SIZE), *data = memory_new(DEVICE, SIZE);
    for (int round = 0, attempts = 0; round < 3; round++, attempts = fake_fabric.attempts) {
        struct buffer_use *use = begin(round == 0 ? managed : data, SIZE);
        assert_null(buffer_region(use, &put));
        assert_int_equal(fake_fabric.attempts > attempts, round == 1);
        buffer_use_end(use);
    }
    fake_fabric = (struct fake_fabric){0};
    struct buffer_use *use = begin(model, SIZE);
    assert_non_null(buffer_region(use, &put));
    buffer_use_end(use);
}

// Whether a whole transfer succeeded with this call failing. If not, it must have said why.
static bool survives(enum memory_type type, const char *failure)
{
    CUcontext context;
    CU(cuCtxCreate_v2, &context, 0, 0);
    char *data = memory_new(type, MIB);
    uint64_t crc, word = 0;
    setenv("CUDA_STAND_IN_FAIL", failure, 1);
    struct buffer_use *use = begin(data, MIB);
    buffer_region(use, &get);
    bool done = buffer_scatter(use, 0, 8, 1, &word) && buffer_write(use, 0, model, MIB) && buffer_flush(use) &&
                buffer_crc(use, CRC_32C, 0, MIB, &crc) && buffer_read(use, 0, seen, MIB);
    if (done)
        assert_true(crc == crc_update(CRC_32C, 0, model, MIB) && memcmp(seen, model, MIB) == 0);
    else
        assert_non_null(buffer_use_error(use));
    buffer_use_end(use);
    unsetenv("CUDA_STAND_IN_FAIL");
    assert_ptr_equal(context_now(), context);
    memory_free(type, data);
    CU(cuCtxDestroy_v2, context);
    return done;
}

static void any_driver_call_may_fail(void **state)
{
    if (!driver_is_stand_in())
        skip();
#define NAME(name, ...) #name,
    static const char *const names[] = {CUDA_FUNCTIONS(NAME) CUDA_OPTIONAL_FUNCTIONS(NAME)};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        for (int nth = 1; nth <= 4 && strcmp(names[i], "cuCtxPopCurrent_v2") != 0; nth++) {
            char failure[80];
            snprintf(failure, sizeof failure, "%s:%d", names[i], nth);
            survives(DEVICE, failure);
            survives(POOLED, failure);
        }
    }
    assert_false(survives(DEVICE, "cuMemHostAlloc"));
    assert_false(survives(DEVICE, "cuLaunchKernel"));
    assert_true(survives(DEVICE, "cuModuleLoadData"));
    assert_true(survives(DEVICE, "cuMemGetHandleForAddressRange"));
}

static void a_gpu_whose_transfers_fail_is_offered_no_more(void **state)
{
    context_use_primary(0);
    struct buffer_use *use = begin(memory_new(DEVICE, SIZE), SIZE);
    assert_non_null(buffer_region(use, &put));
    buffer_region_failed(use);
    buffer_use_end(use);
    use = begin(memory_new(DEVICE, SIZE), SIZE);
    assert_null(buffer_region(use, &put));
    buffer_use_end(use);
    assert_int_equal(fake_fabric.live, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_uninitialised_driver_is_left_so),
        cmocka_unit_test(random_work_matches_a_model),
        cmocka_unit_test(every_checksum_of_a_large_range_is_right),
        cmocka_unit_test(the_threads_context_is_left_as_it_was),
        cmocka_unit_test(a_context_may_be_destroyed_or_reset_between_transfers),
        cmocka_unit_test(the_programs_queued_work_comes_first),
        cmocka_unit_test(a_buffer_must_lie_in_its_allocation),
        cmocka_unit_test(a_forked_child_gets_an_error_and_no_fault),
        cmocka_unit_test(many_transfers_run_at_once),
        cmocka_unit_test(registration_is_by_dmabuf_or_peer_memory_and_follows_the_allocation),
        cmocka_unit_test(memory_that_does_not_register_is_not_tried_again),
        cmocka_unit_test(any_driver_call_may_fail),
        cmocka_unit_test(a_gpu_whose_transfers_fail_is_offered_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
