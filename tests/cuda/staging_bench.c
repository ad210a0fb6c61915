// Times one way of moving an object between GPU memory and the lab's bucket, and prints GiB/s and CPU s/GiB.
//
//     staging_bench get|put WAY BYTES ROUNDS
//
//     buffer   S3SHUNT_OPT_BUFFER on the GPU memory; needs the preload
//     fresh    a whole-object copy in host memory that is allocated for the transfer, and plain libcurl
//     pinned   the same, in pinned memory that is allocated once, with libcurl's largest buffers
#include "core/base/process.h"
#include "tests/cuda/memories.h"
#include "tests/cuda/request.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROUNDS = 99 };
static const char key[] = "staging-bench";

struct job {
    struct request request;
    bool put, fresh;
    char *device, *pinned;
    size_t size;
};

static void transfer(struct job *job)
{
    struct request *request = &job->request;
    request->size = job->size;
    request->data = job->fresh ? memory_new(HOST, job->size) : job->pinned;
    if (job->put) {
        if (request->data)
            memory_copy(DEVICE, request->data, job->device, job->size);
        request_put(request, key, (curl_off_t)job->size);
    } else {
        request_get(request, key);
    }
    if (curl_easy_perform(request->easy) != CURLE_OK)
        errx(1, "%s", request->error);
    if (!job->put && request->data)
        memory_copy(DEVICE, job->device, request->data, job->size);
    if (job->fresh)
        memory_free(HOST, request->data);
}

static void choose_way(struct job *job, const char *way)
{
    CURL *easy = job->request.easy;
    if (strcmp(way, "fresh") == 0) {
        job->fresh = true;
    } else if (strcmp(way, "pinned") == 0) {
        job->pinned = memory_new(PINNED, job->size);
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)(512 * KIB));
        curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, (long)(2 * MIB));
    } else {
        struct s3shunt_buffer buffer = {.data = job->device, .size = job->size};
        if (curl_easy_setopt(easy, S3SHUNT_OPT_BUFFER, &buffer) != CURLE_OK)
            errx(2, "libs3shunt.so is not preloaded");
    }
}

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **arguments)
{
    int rounds = count == 5 ? atoi(arguments[4]) : 0;
    if (rounds < 1 || rounds > MOST_ROUNDS)
        errx(2, "usage: staging_bench get|put buffer|fresh|pinned BYTES ROUNDS");
    struct job job = {.put = strcmp(arguments[1], "put") == 0, .size = strtoull(arguments[3], NULL, 0)};
    context_use_primary(0);
    job.device = memory_new(DEVICE, job.size);
    request_open(&job.request);
    curl_easy_setopt(job.request.easy, CURLOPT_FAILONERROR, 1L);
    choose_way(&job, arguments[2]);

    transfer(&job);
    double times[MOST_ROUNDS], cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), gibs = (double)job.size / GIB;
    for (int round = 0; round < rounds; round++) {
        double start = seconds(CLOCK_MONOTONIC);
        transfer(&job);
        times[round] = seconds(CLOCK_MONOTONIC) - start;
    }
    cpu = seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu;
    qsort(times, rounds, sizeof *times, ascending);
    printf("%.2f %.3f\n", gibs / times[rounds / 2], cpu / rounds / gibs);
    request_close(&job.request);
    return 0;
}
