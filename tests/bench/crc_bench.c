// Compares our CRC64NVME with ISA-L's and aws-checksums', in GiB per second of this thread's CPU time.
//
//   scripts/setup conda-bench && build/tests/bench/crc_bench ~/.cache/s3shunt/conda-bench/lib
#include "core/base/process.h"
#include "core/base/text.h"
#include "core/checksum/crc_path.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum contender { OURS, ISA_L, AWS, CONTENDERS };
enum { ROUNDS = 21 };
#define LARGEST (256 * MIB)
#define LEAST_PER_ROUND (64 * MIB)

static uint64_t (*isa_l)(uint64_t crc, const uint8_t *bytes, uint64_t length);
static uint64_t (*aws)(const uint8_t *bytes, size_t length, uint64_t crc);

static void *find(const char *folder, const char *library, const char *name)
{
    struct text path = {0};
    text_format(&path, "%s/%s", folder, library);
    void *handle = dlopen(text_string(&path), RTLD_NOW), *function = handle ? dlsym(handle, name) : NULL;
    if (!function) {
        fprintf(stderr, "crc_bench: %s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    text_free(&path);
    return function;
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double speed_of(enum contender contender, const uint8_t *bytes, size_t length, uint64_t *result)
{
    uint64_t crc = 0, total = 0;
    double start = cpu_seconds();
    for (; total < LEAST_PER_ROUND; total += length)
        crc = contender == OURS    ? crc_update(CRC_64NVME, crc, bytes, length)
              : contender == ISA_L ? isa_l(crc, bytes, length)
                                   : aws(bytes, length, crc);
    *result = crc;
    return (double)total / (double)GIB / (cpu_seconds() - start);
}

static int compare_speeds(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// The three take turns, and each is judged by its median round.
static bool print_row(const uint8_t *bytes, size_t length)
{
    double speeds[CONTENDERS][ROUNDS], median[CONTENDERS];
    uint64_t crcs[CONTENDERS];
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = 0; turn < CONTENDERS; turn++) {
            enum contender contender = (round + turn) % CONTENDERS;
            speeds[contender][round] = speed_of(contender, bytes, length, &crcs[contender]);
        }
    }
    for (int contender = 0; contender < CONTENDERS; contender++) {
        qsort(speeds[contender], ROUNDS, sizeof(double), compare_speeds);
        median[contender] = speeds[contender][ROUNDS / 2];
    }
    double better = median[ISA_L] > median[AWS] ? median[ISA_L] : median[AWS];
    printf("%9zu %8.1f %8.1f %14.1f %14.2f\n", length / KIB, median[OURS], median[ISA_L], median[AWS],
           median[OURS] / better);
    return crcs[OURS] == crcs[ISA_L] && crcs[OURS] == crcs[AWS];
}

int main(int count, char **arguments)
{
    if (count != 2) {
        fputs("usage: crc_bench FOLDER-WITH-THE-TWO-LIBRARIES\n", stderr);
        return 2;
    }
    isa_l = find(arguments[1], "libisal.so.2", "crc64_rocksoft_refl");
    aws = find(arguments[1], "libaws-checksums.so", "aws_checksums_crc64nvme_ex");
    uint64_t *words = aligned_alloc(4 * KIB, LARGEST);
    if (!words)
        return EXIT_FAILURE;
    for (uint64_t i = 0; i < LARGEST / sizeof *words; i++)
        words[i] = i * 0x9e3779b97f4a7c15;

    struct crc_path paths[CRC_MOST_PATHS];
    crc_paths(paths);
    printf("our path: %s\n%9s %8s %8s %14s %14s\n", paths[0].name, "KiB", "ours", "ISA-L", "aws-checksums",
           "ours / better");
    const size_t lengths[] = {4 * KIB, 64 * KIB, 256 * KIB, 8 * MIB, LARGEST};
    bool agreed = true;
    for (size_t i = 0; i < COUNT(lengths); i++)
        agreed &= print_row((const uint8_t *)words, lengths[i]);
    free(words);
    if (!agreed)
        fputs("crc_bench: the three CRCs differ\n", stderr);
    return agreed ? EXIT_SUCCESS : EXIT_FAILURE;
}
