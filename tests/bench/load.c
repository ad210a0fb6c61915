// Moves objects between memory and an S3 server with libcurl, and prints what that cost.
#include "tests/bench/measure.h"
#include "tests/bench/stream.h"

#include <err.h>
#include <getopt.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char USAGE[] =
    "usage: load [OPTION]... get|put URL BYTES\n"
    "Stream N puts URL-N. Every stream gets URL-0, and checks it against the seed.\n"
    "  --count N       timed transfers per stream (1)    --warm N    untimed ones before those (1)\n"
    "  --processes N   --threads N   --multi N           streams at once; --multi puts N handles on each thread\n"
    "  --seed N        --own-objects                     stream N gets URL-N\n"
    "  --mixed         six objects of BYTES/2 to BYTES take turns; the counts must be multiples of six\n"
    "  --tuned         --ranged      --buffer            --program-signs   --cacert FILE\n"
    "The keys and the region come from the AWS_* variables.";

enum { MOST_AT_ONCE = 256 };

static struct job job;
static uint64_t count = 1, warm = 1, processes = 1, threads = 1, multi_handles;
static bool own_objects;
static char *source;

// Shared by all of the processes.
static struct {
    pthread_barrier_t barrier;
    struct usage usage[MOST_AT_ONCE];
} * shared;

struct worker {
    pthread_t thread;
    uint64_t process, index;
    CURLM *multi;
    struct stream streams[MOST_AT_ONCE];
};

static uint64_t streams_per_worker(void)
{
    return multi_handles ? multi_handles : 1;
}

static void run_easy(struct stream *stream, uint64_t transfers)
{
    while (transfers--) {
        stream_begin(stream);
        stream_end(stream, curl_easy_perform(stream->easy));
    }
}

static bool add_next(CURLM *multi, struct stream *stream)
{
    if (!stream->transfers_left)
        return false;
    stream->transfers_left--;
    stream_begin(stream);
    if (curl_multi_add_handle(multi, stream->easy) != CURLM_OK)
        errx(1, "curl_multi_add_handle failed");
    return true;
}

// Returns how many streams have no transfer left.
static uint64_t collect(CURLM *multi)
{
    uint64_t finished = 0;
    int queued;
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &queued));) {
        struct stream *stream;
        CURLcode result = message->data.result;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &stream);
        curl_multi_remove_handle(multi, stream->easy);
        stream_end(stream, result);
        finished += !add_next(multi, stream);
    }
    return finished;
}

static void run_multi(struct worker *worker, uint64_t transfers)
{
    uint64_t active = 0;
    for (uint64_t i = 0; i < multi_handles; i++) {
        worker->streams[i].transfers_left = transfers;
        active += add_next(worker->multi, &worker->streams[i]);
    }
    while (active) {
        int running;
        if (curl_multi_poll(worker->multi, NULL, 0, 1000, NULL) || curl_multi_perform(worker->multi, &running))
            errx(1, "the multi handle failed");
        active -= collect(worker->multi);
    }
}

static void run(struct worker *worker, uint64_t transfers)
{
    if (multi_handles)
        run_multi(worker, transfers);
    else
        run_easy(worker->streams, transfers);
}

// callgrind counts what happens under this name.
__attribute__((noinline)) static void timed_part(struct worker *worker)
{
    run(worker, count);
}

static void check_and_clear(struct worker *worker)
{
    for (uint64_t i = 0; !job.put && i < streams_per_worker(); i++) {
        payload_check(worker->streams[i].data, job.size, job.seed);
        memset(worker->streams[i].data, 0, job.size);
    }
}

static void *work(void *context)
{
    struct worker *worker = context;
    worker->multi = multi_handles ? curl_multi_init() : NULL;
    for (uint64_t i = 0; i < streams_per_worker(); i++) {
        uint64_t number = (worker->process * threads + worker->index) * streams_per_worker() + i;
        stream_open(&worker->streams[i], &job, job.put || own_objects ? number : 0,
                    job.put ? source : payload_new(job.size, job.own_buffer));
    }
    if (warm) {
        run(worker, warm);
        check_and_clear(worker);
    }

    // The barriers come in pairs so that the clocks are read while every worker is idle.
    pthread_barrier_wait(&shared->barrier);
    struct usage start = usage_now();
    pthread_barrier_wait(&shared->barrier);
    timed_part(worker);
    pthread_barrier_wait(&shared->barrier);
    if (worker->index == 0)
        shared->usage[worker->process] = usage_since(start);
    pthread_barrier_wait(&shared->barrier);

    check_and_clear(worker);
    return NULL;
}

static void run_process(uint64_t process)
{
    static struct worker workers[MOST_AT_ONCE];
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        errx(1, "curl_global_init failed");
    if (job.put) {
        source = payload_new(job.size, job.own_buffer);
        payload_fill(source, job.size, job.seed);
    }
    for (uint64_t i = 0; i < threads; i++) {
        workers[i].process = process;
        workers[i].index = i;
        if (i && pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            errx(1, "pthread_create failed");
    }
    work(&workers[0]);
    for (uint64_t i = 1; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
}

static void run_children(void)
{
    for (uint64_t process = 0; process < processes; process++) {
        pid_t child = fork();
        if (child < 0)
            err(1, "fork");
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL); // when one fails, the others must not wait at the barrier for ever
            run_process(process);
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        if (status)
            errx(1, "a process failed");
}

static const char *required_variable(const char *name)
{
    const char *value = getenv(name);
    if (!value || !*value)
        errx(2, "%s is not set", name);
    return value;
}

static void parse_arguments(int argc, char **argv)
{
    static const struct option options[] = {
        {"count", required_argument, NULL, 0},     {"warm", required_argument, NULL, 0},
        {"processes", required_argument, NULL, 0}, {"threads", required_argument, NULL, 0},
        {"multi", required_argument, NULL, 0},     {"seed", required_argument, NULL, 0},
        {"own-objects", no_argument, NULL, 0},     {"tuned", no_argument, NULL, 0},
        {"ranged", no_argument, NULL, 0},          {"buffer", no_argument, NULL, 0},
        {"program-signs", no_argument, NULL, 0},   {"mixed", no_argument, NULL, 0},
        {"cacert", required_argument, NULL, 'c'},  {0},
    };
    // In the order of the options above.
    uint64_t *const numbers[] = {&count, &warm, &processes, &threads, &multi_handles, &job.seed};
    bool *const flags[] = {&own_objects, &job.tuned, &job.ranged, &job.own_buffer, &job.program_signs, &job.mixed};
    const int number_count = sizeof numbers / sizeof *numbers;

    for (int found, index; (found = getopt_long(argc, argv, "", options, &index)) != -1;) {
        if (found == '?')
            errx(2, "%s", USAGE);
        if (found == 'c')
            job.ca_file = optarg;
        else if (index < number_count)
            *numbers[index] = number_argument(optarg);
        else
            *flags[index - number_count] = true;
    }
    argv += optind;
    if (argc - optind != 3 || (strcmp(argv[0], "get") && strcmp(argv[0], "put")))
        errx(2, "%s", USAGE);
    job.put = strcmp(argv[0], "put") == 0;
    job.url = argv[1];
    job.size = number_argument(argv[2]);
    const char *scheme_end = strstr(job.url, "://");
    if (!scheme_end || !strchr(scheme_end + 3, '/'))
        errx(2, "the URL needs a scheme and a path");
    if (!job.size || !count || !processes || !threads)
        errx(2, "the size and the counts must be at least 1");
    if (job.mixed && (count % MIXED_SIZES || warm % MIXED_SIZES))
        errx(2, "%s", USAGE);
    if (processes > MOST_AT_ONCE || threads > MOST_AT_ONCE || multi_handles > MOST_AT_ONCE)
        errx(2, "at most %d processes, threads or handles", MOST_AT_ONCE);
}

static void make_shared(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        err(1, "mmap");
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->barrier, &attributes, processes * threads);
}

static uint64_t bytes_in(uint64_t transfers)
{
    uint64_t bytes = 0;
    for (uint64_t turn = 0; turn < transfers; turn++)
        bytes += job_size(&job, turn);
    return bytes * processes * threads * streams_per_worker();
}

int main(int argc, char **argv)
{
    parse_arguments(argc, argv);
    job.key_id = required_variable("AWS_ACCESS_KEY_ID");
    job.secret = required_variable("AWS_SECRET_ACCESS_KEY");
    job.region = required_variable("AWS_REGION");
    job.session_token = getenv("AWS_SESSION_TOKEN");
    make_shared();
    if (processes > 1)
        run_children();
    else
        run_process(0);

    struct usage total = {0};
    for (uint64_t i = 0; i < processes; i++) {
        total.cpu_seconds += shared->usage[i].cpu_seconds;
        total.extra_bytes += shared->usage[i].extra_bytes;
        if (total.seconds < shared->usage[i].seconds)
            total.seconds = shared->usage[i].seconds;
    }
    usage_print(total, bytes_in(count), bytes_in(count + warm));
    return 0;
}
