// A libcurl program that brings its own memory. Each argument is one step, VERB or VERB=VALUE; the table at the end
// lists them. Each transfer prints "CURLCODE STATUS BYTES CALLED-BACK [MESSAGE]".
#include "core/base/process.h"
#include "tests/cuda/memories.h"
#include "tests/cuda/request.h"

#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANDLE_COUNT = 8 };
static struct request requests[HANDLE_COUNT], *request = requests;
static CURLcode results[HANDLE_COUNT];
static bool pending[HANDLE_COUNT];
static CURLM *multi;
static bool on_new_thread, uses_cuda;

static enum memory_type type;
static char *data, chunk[MIB], other_chunk[MIB];
static size_t size;

static size_t number(const char *text)
{
    return strtoull(text, NULL, 0);
}

static const char *after_colon(const char *text)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        errx(2, "%s lacks a colon", text);
    return colon + 1;
}

static void use_gpu(const char *ordinal)
{
    uses_cuda = true;
    if (strcmp(ordinal, "none") == 0)
        CU(cuCtxSetCurrent, NULL);
    else
        context_use_primary(atoi(ordinal));
}

static void allocate(const char *what)
{
    for (type = 0; strncmp(what, memory_type_names[type], strlen(memory_type_names[type])) != 0; type++)
        if (type == MEMORY_TYPE_COUNT - 1)
            errx(2, "no such memory: %s", what);
    if (type != HOST && !uses_cuda)
        use_gpu("-1");
    size = number(after_colon(what));
    data = memory_new(type, size);
}

static void release(const char *unused)
{
    memory_free(type, data);
}

static void reallocate(const char *unused)
{
    release(NULL);
    if (memory_new(type, size) != data)
        errx(2, "the new memory has another address");
}

static void load(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        err(2, "%s", path);
    for (size_t at = 0, step; (step = fread(chunk, 1, MIN(sizeof chunk, size - at), file)) > 0; at += step)
        memory_copy(type, data + at, chunk, step);
    fclose(file);
}

static void save(const char *path)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        err(2, "%s", path);
    for (size_t at = 0, step; (step = MIN(sizeof chunk, size - at)) > 0; at += step) {
        memory_copy(type, chunk, data + at, step);
        fwrite(chunk, 1, step, file);
    }
    fclose(file);
}

static void fill(const char *seed)
{
    for (size_t at = 0, step; (step = MIN(sizeof chunk, size - at)) > 0; at += step) {
        pattern_fill(chunk, step, number(seed), at);
        memory_copy(type, data + at, chunk, step);
    }
}

static void expect(const char *seed)
{
    for (size_t at = 0, step; (step = MIN(sizeof chunk, size - at)) > 0; at += step) {
        pattern_fill(chunk, step, number(seed), at);
        memory_copy(type, other_chunk, data + at, step);
        if (memcmp(chunk, other_chunk, step) != 0)
            errx(1, "the memory is wrong in the MiB at %zu", at);
    }
}

static void fill_later(const char *character)
{
    memory_fill_later(data, *character, size);
}

static void make_read_only(const char *unused)
{
    if (mprotect(data, size, PROT_READ) != 0)
        err(2, "mprotect");
}

static void switch_handle(const char *index)
{
    request = &requests[number(index) % HANDLE_COUNT];
    if (!request->easy)
        request_open(request);
}

static void duplicate(const char *index)
{
    CURL *copy = curl_easy_duphandle(request->easy);
    request = &requests[number(index) % HANDLE_COUNT];
    request->easy = copy;
    request_open(request);
}

static void reset(const char *unused)
{
    curl_easy_reset(request->easy);
    request_open(request);
}

static void clean_up(const char *unused)
{
    request_close(request);
}

static void name(const char *range)
{
    struct s3shunt_buffer buffer = {.data = data, .size = size};
    bool none = range && strcmp(range, "none") == 0;
    if (range && !none)
        buffer = (struct s3shunt_buffer){.data = data + number(range), .size = number(after_colon(range))};
    CURLcode result = curl_easy_setopt(request->easy, S3SHUNT_OPT_BUFFER, none ? NULL : &buffer);
    if (result != CURLE_OK)
        errx(result, "%s", curl_easy_strerror(result));
    explicit_bzero(&buffer, sizeof buffer); // the library must have copied it
}

static void set_range(const char *range)
{
    curl_easy_setopt(request->easy, CURLOPT_RANGE, range);
}

static void add_header(const char *header)
{
    request_add_header(request, header);
}

static void drop_headers(const char *unused)
{
    curl_easy_setopt(request->easy, CURLOPT_HTTPHEADER, NULL);
}

static void set_timeout(const char *milliseconds)
{
    curl_easy_setopt(request->easy, CURLOPT_TIMEOUT_MS, atol(milliseconds));
}

static void follow(const char *unused)
{
    curl_easy_setopt(request->easy, CURLOPT_FOLLOWLOCATION, 1L);
}

static void print_outcome(const struct request *finished, CURLcode result)
{
    long status = 0;
    curl_off_t up = 0, down = 0;
    curl_easy_getinfo(finished->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(finished->easy, CURLINFO_SIZE_UPLOAD_T, &up);
    curl_easy_getinfo(finished->easy, CURLINFO_SIZE_DOWNLOAD_T, &down);
    printf("%d %ld %lld %zu%s%s\n", result, status, (long long)(up ? up : down), finished->called_back,
           result ? " " : "", result ? finished->error : "");
}

static void *perform(void *unused)
{
    CUcontext before = uses_cuda ? context_now() : NULL;
    print_outcome(request, curl_easy_perform(request->easy));
    if (uses_cuda && context_now() != before)
        errx(1, "the thread's context changed");
    return NULL;
}

static void start(void)
{
    pthread_t thread;
    if (multi)
        pending[request - requests] = curl_multi_add_handle(multi, request->easy) == CURLM_OK;
    else if (!on_new_thread)
        perform(NULL);
    else if (pthread_create(&thread, NULL, perform, NULL) != 0 || pthread_join(thread, NULL) != 0)
        errx(2, "no thread");
}

static void get(const char *key)
{
    request_get(request, key);
    start();
}

static void put(const char *key)
{
    request_put(request, key, -1);
    start();
}

static void set_upload_size(const char *bytes)
{
    curl_easy_setopt(request->easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)number(bytes));
}

static void put_fields(const char *key)
{
    request_put_fields(request, key, data, size);
    start();
}

static void use_threads(const char *unused)
{
    on_new_thread = true;
}

static void use_multi(const char *unused)
{
    multi = curl_multi_init();
}

static void run_multi(const char *until_file)
{
    for (int i = 0; i < HANDLE_COUNT; i++)
        results[i] = CURLE_AGAIN;
    for (int running = 1, left; running;) {
        curl_multi_perform(multi, &running);
        for (CURLMsg *message; (message = curl_multi_info_read(multi, &left));) {
            struct request *finished;
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &finished);
            results[finished - requests] = message->data.result;
        }
        if (until_file && access(until_file, F_OK) == 0)
            break;
        if (running)
            curl_multi_poll(multi, NULL, 0, 10, NULL);
    }
    for (int i = 0; i < HANDLE_COUNT; i++) {
        if (pending[i]) {
            curl_multi_remove_handle(multi, requests[i].easy);
            print_outcome(&requests[i], results[i]);
        }
        pending[i] = false;
    }
}

static void run_shell(const char *command)
{
    unsetenv("LD_PRELOAD");
    if (system(command) != 0) // NOLINT(cert-env33-c): the suite's own command
        errx(1, "%s failed", command);
}

// The child takes the remaining steps.
static void fork_and_wait(const char *unused)
{
    pid_t child = fork();
    int status = -1;
    if (child != 0)
        exit(waitpid(child, &status, 0) == child && status == 0 ? 0 : 1);
    uses_cuda = false;
}

static void load_cuda(const char *unused)
{
    if (!dlopen("libcuda.so.1", RTLD_LAZY))
        errx(2, "%s", dlerror());
}

static void print_cuda_state(const char *unused)
{
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    CUresult (*count_devices)(int *) = cuda ? dlsym(cuda, "cuDeviceGetCount") : NULL;
    int count;
    puts(!count_devices ? "absent" : count_devices(&count) == CUDA_SUCCESS ? "initialised" : "loaded");
}

static void print_peak_memory(const char *unused)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss / 1024);
}

static const struct step {
    const char *verb;
    void (*run)(const char *value);
} steps[] = {
    {"gpu", use_gpu},  // =ORDINAL or =none: the thread's context
    {"new", allocate}, // =TYPE:SIZE
    {"free", release},
    {"renew", reallocate},      // other memory at the same address
    {"load", load},             // =FILE
    {"save", save},             // =FILE
    {"fill", fill},             // =SEED
    {"expect", expect},         // =SEED
    {"fill-later", fill_later}, // =CHARACTER: queued on the GPU
    {"read-only", make_read_only},
    {"handle", switch_handle}, // =INDEX
    {"duplicate", duplicate},  // =INDEX of the copy, which becomes the current handle
    {"reset", reset},
    {"cleanup", clean_up},
    {"name", name},                   // all the memory, =OFFSET:SIZE or =none
    {"range", set_range},             // =FIRST-LAST
    {"header", add_header},           // =LINE
    {"no-headers", drop_headers},     // so that libcurl hashes the payload itself
    {"timeout", set_timeout},         // =MILLISECONDS
    {"upload-size", set_upload_size}, // =BYTES
    {"follow", follow},
    {"get", get}, // =KEY or =URL, as for the next two
    {"put", put},
    {"put-fields", put_fields}, // all the memory as CURLOPT_POSTFIELDS
    {"threads", use_threads},   // each transfer from now on has a new thread
    {"multi", use_multi},       // transfers from now on wait for "run"
    {"run", run_multi},         // with =FILE, only until that exists
    {"sh", run_shell},          // =COMMAND
    {"fork", fork_and_wait},
    {"load-cuda", load_cuda},
    {"cuda-state", print_cuda_state},
    {"peak-mib", print_peak_memory},
};

int main(int count, char **arguments)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    switch_handle("0");
    for (int i = 1; i < count; i++) {
        char *value = arguments[i];
        const char *verb = strsep(&value, "=");
        const struct step *step = steps;
        while (strcmp(step->verb, verb) != 0)
            if (++step == steps + sizeof steps / sizeof *steps)
                errx(2, "no such step: %s", verb);
        step->run(value);
    }
    for (int i = 0; i < HANDLE_COUNT; i++)
        request_close(&requests[i]);
    curl_multi_cleanup(multi);
    return 0;
}
