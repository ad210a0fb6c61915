// The reference S3-over-RDMA server. Prints its URL once it listens, and runs until it is told to stop.
#include <err.h>
#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/gateway/blob.h"
#include "tests/gateway/control.h"
#include "tests/gateway/directory.h"
#include "tests/gateway/habits.h"
#include "tests/gateway/own.h"
#include "tests/gateway/server.h"
#include "tests/gateway/sigv4.h"
#include "tests/gateway/stats.h"
#include "tests/gateway/upstream.h"

#define USAGE                                                                                          \
    "usage: gateway (--directory DIR | --upstream URL) [--address IPV4] [--port N] [--dialect NAME]\n" \
    "               [--certificate PEM --private-key PEM] [--fault FAULT]...\n"                        \
    "Its key is AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if set, AWS_SESSION_TOKEN."

static struct pool pool;
static struct server server = {.address = "127.0.0.1"};
static struct upstream upstream;
static const char *directory, *faults = "";

static const char *read_text(const char *path)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "re");
    if (!file || getdelim(&text, &size, '\0', file) < 0)
        err(2, "%s", path);
    fclose(file);
    return text;
}

static void take_option(int letter, char *value)
{
    uint64_t port;
    if (letter == 'd') {
        directory = value;
    } else if (letter == 'u') {
        for (size_t length = strlen(value); length && value[length - 1] == '/';)
            value[--length] = '\0';
        upstream.url = value;
    } else if (letter == 'a') {
        server.address = value;
    } else if (letter == 'p' && parse_decimal(value, &port) && port <= UINT16_MAX) {
        server.port = port;
    } else if (letter == 'D') {
        if (!habits_set_dialect(value))
            errx(2, "no dialect '%s': choose cuobj, cuobj-suffix, dell or rc", value);
    } else if (letter == 'c') {
        server.certificate = read_text(value);
    } else if (letter == 'k') {
        server.private_key = read_text(value);
    } else if (letter == 'f') {
        faults = pool_format(&pool, "%s %s", faults, value);
    } else {
        errx(2, USAGE);
    }
}

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static void configure(int argc, char **argv)
{
    static const struct option options[] = {
        {"directory", required_argument, NULL, 'd'},
        {"upstream", required_argument, NULL, 'u'},
        {"address", required_argument, NULL, 'a'},
        {"port", required_argument, NULL, 'p'},
        {"dialect", required_argument, NULL, 'D'},
        {"certificate", required_argument, NULL, 'c'},
        {"private-key", required_argument, NULL, 'k'},
        {"fault", required_argument, NULL, 'f'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;)
        take_option(letter, optarg);
    upstream.key_id = variable("AWS_ACCESS_KEY_ID", NULL);
    upstream.secret = variable("AWS_SECRET_ACCESS_KEY", NULL);
    upstream.session_token = variable("AWS_SESSION_TOKEN", NULL);
    upstream.region = variable("AWS_REGION", "us-east-1");
    if (optind < argc || !directory == !upstream.url || !server.certificate != !server.private_key ||
        !upstream.key_id || !upstream.secret)
        errx(2, USAGE);
    sigv4_add_key(upstream.key_id, upstream.secret, upstream.session_token);
    if (directory)
        blobs_keep_in(directory);
    else
        upstream_configure(&upstream);
    backend = directory ? &directory_backend : &upstream_backend;
}

static void prepare_process(void)
{
    struct rlimit files; // one for each object, part and connection
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    // Keep freed transfer buffers, or every request would fault its pages in again.
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 64 * MIB);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGTERM); // never outlive the lab
}

static void listen_or_exit(void)
{
    if (!server_start(&server))
        errx(1, "cannot listen on %s:%u", server.address, server.port);
}

int main(int argc, char **argv)
{
    configure(argc, argv);
    prepare_process();
    stats_reset();
    const char *problem = own_create_bucket(&pool);
    if (problem || (problem = control_set_faults(&pool, faults)))
        errx(2, "%s", problem);

    sigset_t restart;
    sigemptyset(&restart);
    sigaddset(&restart, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &restart, NULL);
    listen_or_exit();
    printf("%s://%s:%u\n", server.certificate ? "https" : "http", server.address, server.port);
    fflush(stdout);

    // Nothing needs saving, so the signals that end the process keep their default action.
    for (;;) {
        siginfo_t info;
        if (sigwaitinfo(&restart, &info) < 0)
            continue;
        server_stop(&server);
        usleep(1000U * info.si_value.sival_int);
        listen_or_exit();
    }
}
