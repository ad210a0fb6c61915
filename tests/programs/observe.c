// Runs a script of transfers and prints all that a libcurl program can see of them.
#include "tests/programs/observe.h"

#include "tests/programs/must.h"
#include "tests/programs/script.h"
#include "tests/programs/seeded.h"

#include <stdlib.h>
#include <string.h>

struct worker {
    pthread_t thread;
    const char *script;
    char *transcript;
    size_t length;
    int number, status;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    FILE *out = open_memstream(&worker->transcript, &worker->length);
    MUST(out);
    worker->status = script_run(worker->script, out, worker->number * MOST_JOBS);
    MUST(fclose(out) == 0);
    return NULL;
}

static int run_on_threads(const char *script, int count)
{
    struct worker *workers = calloc((size_t)count, sizeof *workers);
    MUST(workers);
    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){.script = script, .number = i};
        MUST(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    int status = EXIT_SUCCESS;
    for (int i = 0; i < count; i++) {
        MUST(pthread_join(workers[i].thread, NULL) == 0);
        fputs(workers[i].transcript, stdout);
        free(workers[i].transcript);
        status |= workers[i].status;
    }
    free(workers);
    return status;
}

static int print_bytes(size_t size, uint64_t seed)
{
    char *data = malloc(size + 1);
    MUST(data);
    seeded_fill(seed, 0, data, size);
    MUST(fwrite(data, 1, size, stdout) == size);
    free(data);
    return EXIT_SUCCESS;
}

static int usage(void)
{
    fputs("usage: observe SCRIPT               run it; exits with 1 if libcurl's contract was broken\n"
          "       observe --threads N SCRIPT   run it on each of N threads\n"
          "       observe --prepare SCRIPT     store the objects that it downloads\n"
          "       observe --bytes SIZE SEED    print a body\n"
          "       observe --version            name the libcurl in use\n"
          "Each line of a script is one transfer, made of these words:\n",
          stderr);
    spec_print_help(stderr);
    return EXIT_MISUSE;
}

int observe_main(int argc, char **argv)
{
    const char *mode = argc > 1 && argv[1][0] == '-' ? argv[1] : "";
    if (argc == 4 && is(mode, "--bytes"))
        return print_bytes(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
    if (argc == 2 && is(mode, "--version"))
        return puts(curl_version()) < 0;
    if (!(argc == 2 && !*mode) && !(argc == 3 && is(mode, "--prepare")) && !(argc == 4 && is(mode, "--threads")))
        return usage();
    char *script = script_load(argv[argc - 1]);
    MUST(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    int status = EXIT_SUCCESS;
    if (is(mode, "--prepare"))
        script_prepare(script);
    else if (is(mode, "--threads"))
        status = run_on_threads(script, atoi(argv[2]));
    else
        status = script_run(script, stdout, 0);
    curl_global_cleanup();
    free(script);
    return status;
}
