// Seeded transfers while the lab's gateway misbehaves at random and restarts. Every byte is checked, in both
// directions.
//   storm SEED TRANSFERS NAMES
// The gateway is reached as e0.test, e1.test and so on, NAMES in all, since declines are remembered for each endpoint.
// After each tenth of the run, one JSON line says what the process holds.
#include "tests/programs/must.h"
#include "tests/programs/process.h"
#include "tests/programs/script.h"
#include "tests/programs/seeded.h"
#include "tests/programs/store.h"

#include <dirent.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KIB = 1024, OBJECTS = 8, UPLOAD_KEYS = 8, ROUND = 4, PHASES = 10 };

// Returns once the gateway has dropped its connections.
#define RESTART "curl~-qsS~-XPOST~$AWS_ENDPOINT_URL/_lab/restart?down=50;sleep~0.03"

// These strike only requests that the program did not send, so every transfer must still succeed.
static const char *const faults[] = {"decline",
                                     "ignore",
                                     "status=400",
                                     "status=403",
                                     "status=500",
                                     "status=501",
                                     "status=503",
                                     "slow-down",
                                     "no-write",
                                     "short-write",
                                     "hole",
                                     "short-count",
                                     "short-read",
                                     "no-reply-header",
                                     "no-count",
                                     "reset=before",
                                     "reset=after",
                                     "stall=20",
                                     "stall=20,when=after",
                                     "late-write=10",
                                     "late-write=10,first=reset",
                                     "corrupt",
                                     "redirect",
                                     "huge-header",
                                     "bad-reply=text",
                                     "bad-reply=overflow",
                                     "bad-reply=twice",
                                     "bad-reply=range",
                                     "bad-reply=body",
                                     "bad-reply=not-http"};

struct storm {
    struct session session;
    uint64_t seed, draws;
    long names, transfers, succeeded, bytes;
    char faults[256];
    bool restarting;
    struct spec stored[UPLOAD_KEYS]; // what each key is known to hold
    struct spec late[UPLOAD_KEYS];   // its last upload that did not finish
    char keys[UPLOAD_KEYS][24];
};

static long below(struct storm *storm, long bound)
{
    return (long)(seeded_word(storm->seed, storm->draws++) % (uint64_t)bound);
}

#define PICK(storm, ...) ((const char *[]){__VA_ARGS__})[below(storm, (long)COUNT(((const char *[]){__VA_ARGS__})))]

static bool control(const char *method, const char *path, const char *body)
{
    char *url = formatted("%s/_lab/%s", getenv("AWS_ENDPOINT_URL"), path);
    CURL *easy = curl_easy_init();
    MUST(easy);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
    CURLcode result = curl_easy_perform(easy);
    curl_easy_cleanup(easy);
    free(url);
    return result == CURLE_OK;
}

static void draw_faults(struct storm *storm)
{
    size_t used = 0;
    storm->faults[0] = 0;
    for (long count = below(storm, 3); count > 0; count--) {
        const char *fault = faults[below(storm, COUNT(faults))];
        const char *how_often = PICK(storm, "times=1", "skip=1,times=1", "skip=2,times=2", "chance=20");
        used += (size_t)snprintf(storm->faults + used, sizeof storm->faults - used, "%s,%s,seed=%ld ", fault, how_often,
                                 below(storm, 1000));
    }
    MUST(control("PUT", "faults", storm->faults));
}

static long object_size(long object)
{
    return 70 * KIB + object * 131071;
}

static void draw_download(struct storm *storm, FILE *line)
{
    long size = object_size(below(storm, OBJECTS));
    fprintf(line, " op=get size=%ld", size);
    if (below(storm, 3)) {
        long first = below(storm, size / 3);
        fprintf(line, " range=%ld-%ld", first, size - 1 - below(storm, size / 3));
    }
    if (!storm->restarting && below(storm, 40) == 0)
        fprintf(line, " midway=overwrite at=%ld", 20 * KIB + below(storm, size / 3));
}

static void draw_upload(struct storm *storm, FILE *line, long slot)
{
    const char *op = storm->restarting ? "put" : PICK(storm, "put", "put", "part");
    const char *payload = PICK(storm, "unsigned", "unsigned", "hash", "chunked checksum=crc64nvme");
    const char *body = PICK(storm, "callback", "callback", "fields");
    fprintf(line, " op=%s size=%ld seed=%ld key=%s before=kept inspect=0 payload=%s body=%s", op,
            64 * KIB + below(storm, 400 * KIB), storm->transfers + 2, storm->keys[slot], payload, body);
}

static char *draw_line(struct storm *storm, long slot)
{
    char *text = NULL;
    size_t length = 0;
    FILE *line = open_memstream(&text, &length);
    MUST(line);
    const char *driver = storm->restarting ? "poll" : PICK(storm, "easy", "easy", "poll", "epoll");
    const char *sign = PICK(storm, "curl", "program");
    const char *handle = PICK(storm, "new", "reset", "reuse");
    fprintf(line, "name=e%ld.test route=connect-to driver=%s sign=%s handle=%s",
            storm->transfers / ROUND % storm->names, driver, sign, handle);
    if (below(storm, 5) < 3)
        draw_download(storm, line);
    else
        draw_upload(storm, line, slot);
    // A known limit: an object that the server stored short stays so if the program gives up before the replay ends.
    bool removes = below(storm, 20) == 0 && !is(driver, "easy") && !strstr(storm->faults, "short-read");
    if (storm->restarting)
        fprintf(line, " midway=shell at=%d shell=%s", 30 * KIB, RESTART);
    else if (removes)
        fprintf(line, " remove_after=%ld", 1 + below(storm, 8));
    MUST(fclose(line) == 0);
    return text;
}

static bool is_stored(const struct spec *spec)
{
    return spec->key && store_inspect(spec, NULL) == STORED_NEW;
}

// After an upload that did not finish, the key holds the new object or the last one, and never anything else. The
// server may get round to storing it later, as it might over HTTP.
static const char *check_upload(struct storm *storm, const struct job *job, long slot)
{
    struct spec *stored = &storm->stored[slot], *late = &storm->late[slot], uploaded = *stored;
    uploaded.size = job->spec.size;
    uploaded.seed = job->spec.seed;
    if (is_stored(&uploaded)) {
        *stored = uploaded;
        *late = (struct spec){0};
        return NULL;
    }
    if (job_succeeded(job))
        return "an upload succeeded but is not stored";
    if (is_stored(late))
        *stored = *late;
    else if (!is_stored(stored) && !is_stored(&uploaded))
        return "an object was lost";
    *late = uploaded;
    return NULL;
}

static const char *check(struct storm *storm, const struct job *job, long slot)
{
    const struct spec *spec = &job->spec;
    bool replaced = is(spec->midway, "overwrite") && job->seen.reached;
    if (replaced)
        store_put(spec, spec->size, spec->seed);
    if (job->seen.breaches)
        return "libcurl's contract was broken";
    bool excused = storm->restarting || job->seen.abandoned || (replaced && job->seen.result == CURLE_PARTIAL_FILE);
    if (!job_succeeded(job) && !excused)
        return "a transfer failed that plain HTTP would have finished";
    if (spec_uploads(spec))
        return check_upload(storm, job, slot);
    long end = spec->range ? atol(strchr(spec->range, '-') + 1) + 1 : spec->size;
    return job_succeeded(job) && job->seen.received != end - spec_first_byte(spec) ? "a download is short" : NULL;
}

static void await_gateway(void)
{
    for (int tries = 0; !control("PUT", "faults", ""); tries++) {
        MUST(tries < 1000);
        usleep(10000);
    }
}

static void transfer(struct storm *storm)
{
    long slot = below(storm, UPLOAD_KEYS);
    char *title = draw_line(storm, slot);
    char *line = formatted("%s", title);
    struct spec spec = spec_defaults();
    spec_read(&spec, line);
    session_run(&storm->session, &spec, title);
    if (storm->restarting)
        await_gateway();
    const struct job *job = storm->session.last;
    // Longer than any stall, so that an upload that was cut short does not land on top of the next.
    if (spec_uploads(&spec) && !job_succeeded(job))
        usleep(60000);
    const char *problem = check(storm, job, slot);
    if (problem)
        errx(EXIT_BROKEN, "transfer %ld: %s\nfaults: %s\n== %s\n%s", storm->transfers, problem, storm->faults, title,
             job->seen.text);
    storm->transfers++;
    storm->succeeded += job_succeeded(job);
    storm->bytes += job->seen.received + job->seen.sent;
    free(line);
    free(title);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    MUST(folder);
    int count = 0;
    for (const struct dirent *entry = NULL; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static long first_number(FILE *input, const char *format)
{
    long value = -1;
    MUST(input && fscanf(input, format, &value) == 1);
    return value;
}

static void print_census(const struct storm *storm)
{
    FILE *statm = fopen("/proc/self/statm", "re");
    long resident = first_number(statm, "%*d %ld") * sysconf(_SC_PAGESIZE);
    fclose(statm);
    struct mallinfo2 heap = mallinfo2();
    printf("{\"transfers\": %ld, \"succeeded\": %ld, \"bytes\": %ld, \"descriptors\": %d, \"threads\": %d, "
           "\"resident\": %ld, \"heap\": %zu}\n",
           storm->transfers, storm->succeeded, storm->bytes, count_entries("/proc/self/fd"),
           count_entries("/proc/self/task"), resident, heap.uordblks + heap.hblkhd);
    fflush(stdout);
    process_shell(
        "\"$LAB_BUILD/tests/softnic/softnic-stat\" | jq -c '{live_regions, live_bytes, bytes_read, bytes_written}'");
}

static void stock(struct storm *storm)
{
    for (long object = 0; object < OBJECTS; object++) {
        struct spec spec = spec_defaults();
        spec.size = object_size(object);
        char *key = store_key(&spec, 0);
        spec.key = key;
        store_put(&spec, spec.size, spec.seed);
        free(key);
    }
    for (long slot = 0; slot < UPLOAD_KEYS; slot++) {
        struct spec *spec = &storm->stored[slot];
        snprintf(storm->keys[slot], sizeof storm->keys[slot], "storm-%ld", slot);
        *spec = spec_defaults();
        spec->key = storm->keys[slot];
        spec->size = KIB;
        store_put(spec, spec->size, spec->seed);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4 || !getenv("AWS_ENDPOINT_URL"))
        errx(EXIT_MISUSE, "usage: scripts/lab -- storm SEED TRANSFERS NAMES");
    static struct storm storm;
    storm.seed = strtoull(argv[1], NULL, 10);
    storm.names = atol(argv[3]);
    MUST(storm.names > 0 && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    session_open(&storm.session, NULL);
    stock(&storm);
    for (long phase = 1; phase <= PHASES; phase++) {
        long end = atol(argv[2]) * phase / PHASES;
        while (storm.transfers < end) {
            if (storm.transfers % ROUND == 0)
                draw_faults(&storm);
            storm.restarting = storm.transfers == end - ROUND - 1;
            transfer(&storm);
        }
        print_census(&storm);
    }
    await_gateway();
    session_close(&storm.session);
    return storm.session.breaches ? EXIT_BROKEN : EXIT_SUCCESS;
}
