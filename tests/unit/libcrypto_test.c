// This program does not link libcrypto, so the shim has to load one.
#include "shims/libcrypto.h"

#include <dlfcn.h>
#include <pthread.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

enum { THREADS = 64 };

static pthread_barrier_t start;

static void *load(void *unused)
{
    (void)unused;
    pthread_barrier_wait(&start);
    return (void *)libcrypto_load();
}

static void assert_hashes(void)
{
    const struct libcrypto *crypto = libcrypto_load();
    SHA256_CTX state;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    crypto->SHA256_Init(&state);
    crypto->SHA256_Update(&state, "abc", 3);
    crypto->SHA256_Final(digest, &state);
    assert_memory_equal(digest, "\xba\x78\x16\xbf\x8f\x01\xcf\xea", 8);
}

static void more_threads_than_namespaces_all_get_it(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load, NULL), 0);
    for (int i = 0; i < THREADS; i++) {
        void *table;
        pthread_join(threads[i], &table);
        assert_non_null(table);
    }
    assert_hashes();
}

static void the_program_can_still_load_its_own(void **state)
{
    (void)state;
    const struct libcrypto *ours = libcrypto_load();
    assert_null(dlsym(RTLD_DEFAULT, "SHA256_Init"));
    assert_null(dlopen("libcrypto.so.3", RTLD_LAZY | RTLD_NOLOAD));
    void *theirs = dlopen("libcrypto.so.3", RTLD_NOW);
    assert_non_null(theirs);
    assert_ptr_not_equal(dlsym(theirs, "SHA256_Init"), ours->SHA256_Init);
}

__attribute__((destructor)) static void it_works_from_a_destructor(void)
{
    assert_hashes();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(more_threads_than_namespaces_all_get_it),
        cmocka_unit_test(the_program_can_still_load_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
