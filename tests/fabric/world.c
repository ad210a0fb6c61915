#include "tests/fabric/world.h"

#include "tests/softnic/initiator.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

static char folder[256];
static struct peer *peer;

// The thread sanitizer would not let the child of a threaded process start a thread.
const char *__tsan_default_options(void)
{
    return "die_after_fork=0";
}

static FILE *open_in_folder(const char *name, const char *mode)
{
    char path[sizeof folder + 64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, mode);
}

void softnic_begin(void)
{
    snprintf(folder, sizeof folder, "%s/fabric.XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (!mkdtemp(folder))
        abort();
    setenv("SOFTNIC_DIR", folder, 1);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool softnic_end(void)
{
    FILE *violations = open_in_folder("violations", "r");
    bool clean = !violations;
    for (char line[256]; violations && fgets(line, sizeof line, violations);)
        fputs(line, stderr);
    if (violations)
        fclose(violations);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return clean;
}

void knob(const char *name, const char *value)
{
    FILE *file = open_in_folder(name, "w");
    assert_non_null(file);
    fputs(value, file);
    fclose(file);
}

static int count_threads(const char *text_in_stat)
{
    glob_t found;
    assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &found), 0);
    int count = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char line[64];
        FILE *file = fopen(found.gl_pathv[i], "r");
        count += file && fgets(line, sizeof line, file) && strstr(line, text_in_stat);
        if (file)
            fclose(file);
    }
    globfree(&found);
    return count;
}

static bool ends_well(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

static pid_t start_child(void (*body)(void *), void *argument)
{
    // The address sanitizer's allocator stays locked in the child if another thread was in it.
    assert_eventually(count_threads(") R ") == 1);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        body(argument);
        _exit(0);
    }
    return child;
}

bool in_child(void (*body)(void *), void *argument)
{
    return ends_well(start_child(body, argument));
}

int run_apart(const struct CMUnitTest *tests, size_t count, const char *only)
{
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        if (only && strcmp(only, tests[i].name) != 0)
            continue;
        softnic_begin();
        pid_t child = fork();
        if (child == 0) {
            const struct CMUnitTest one[] = {tests[i]};
            int failed = cmocka_run_group_tests(one, NULL, NULL);
            fflush(NULL);
            _exit(failed); // most tests keep their buffers; the others call assert_no_leaks
        }
        bool passed = ends_well(child);
        if (!softnic_end() || !passed) {
            fprintf(stderr, "%s failed\n", tests[i].name);
            failures++;
        }
    }
    return failures > 0;
}

void server_is_at(const char *host)
{
    peer = peer_new(host);
}

struct grant get_grant(enum transport transport)
{
    if (!peer)
        server_is_at("127.0.0.1");
    return (struct grant){.peer = peer, .transport = transport, .remote_write = true, .party = 1};
}

struct grant put_grant(enum transport transport)
{
    struct grant grant = get_grant(transport);
    grant.remote_write = false;
    return grant;
}

struct region *take(size_t size, struct grant grant)
{
    struct region *region;
    assert_int_equal(pool_take(size, size, &grant, &region), REASON_NONE);
    assert_true(region_size(region) >= size);
    return region;
}

struct ticket open_all(struct region *region)
{
    struct ticket ticket;
    assert_int_equal(ticket_open(&ticket, region, 0, region_size(region)), REASON_NONE);
    return ticket;
}

bool holds_only(const char *data, size_t size, char value)
{
    return data[0] == value && memcmp(data, data + 1, size - 1) == 0;
}

static bool serve(const struct ticket *ticket, bool write, char value)
{
    struct dc_target dc = {.lid = ticket->lid,
                           .dctn = ticket->target,
                           .dc_key = 0xffeeddcc,
                           .rkey = ticket->rkey,
                           .address = ticket->address};
    struct rc_target rc = {.port = ticket->port, .rkey = ticket->rkey, .address = ticket->address};
    memcpy(dc.gid, ticket->gid, sizeof dc.gid);
    memcpy(rc.address16, ticket->gid, sizeof rc.address16);
    char *bytes = malloc(ticket->length);
    assert_non_null(bytes);
    memset(bytes, write ? value : ~value, ticket->length);
    bool moved = ticket->port ? rc_move(&rc, write, bytes, ticket->length) : dc_move(&dc, write, bytes, ticket->length);
    assert_true(!moved || holds_only(bytes, ticket->length, value));
    free(bytes);
    return moved;
}

bool server_writes(const struct ticket *ticket, char value)
{
    return serve(ticket, true, value);
}

bool server_reads(const struct ticket *ticket, char value)
{
    return serve(ticket, false, value);
}

int get_once(enum transport transport)
{
    static char value;
    struct grant grant = get_grant(transport);
    struct region *region;
    struct ticket ticket;
    int where = 0;
    if (pool_take(64 * KIB, 64 * KIB, &grant, &region) == REASON_NONE &&
        ticket_open(&ticket, region, 0, 64 * KIB) == REASON_NONE) {
        bool moved = server_writes(&ticket, ++value);
        where = moved ? ticket.gid[15] : -ticket.gid[15];
        ticket_close(&ticket, moved ? TICKET_CONFIRMED : TICKET_FAILED);
        assert_true(!moved || holds_only(region_data(region), 64 * KIB, value));
    }
    pool_give(region);
    return where;
}

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

void assert_no_leaks(void)
{
    assert_false(__lsan_do_recoverable_leak_check && __lsan_do_recoverable_leak_check());
}

bool has_thread(const char *name)
{
    return count_threads(name) > 0;
}

struct inheritance {
    struct grant grant;
    struct region *pooled, *wrapped;
    struct ticket ticket;
    int sockets[2];
};

static void be_forked_child(void *argument)
{
    struct inheritance *inherited = argument;
    struct ticket ticket;
    assert_true(region_inherited(inherited->pooled) && ticket_revoked(&inherited->ticket));
    assert_int_not_equal(ticket_open(&ticket, inherited->wrapped, 0, 1), REASON_NONE);
    ticket_close(&inherited->ticket, TICKET_FAILED);
    pool_give(inherited->pooled);
    region_unwrap(inherited->wrapped);

    struct region *own = take(MIB, inherited->grant);
    assert_false(region_inherited(own));
    ticket = open_all(own);
    char done;
    assert_int_equal(write(inherited->sockets[1], &ticket, sizeof ticket), sizeof ticket);
    assert_int_equal(read(inherited->sockets[1], &done, 1), 1);
    assert_true(holds_only(region_data(own), MIB, 'c'));
}

void check_forked_child(struct grant grant)
{
    static _Alignas(64 * 1024) char pages[64 * 1024];
    struct inheritance kept = {.grant = grant, .pooled = take(MIB, grant)};
    assert_int_equal(region_wrap(pages, sizeof pages, HOST_MEMORY, 0, &grant, &kept.wrapped), REASON_NONE);
    kept.ticket = open_all(kept.pooled);
    struct ticket wrapped = open_all(kept.wrapped), childs;
    pool_give(take(MIB, grant));
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, kept.sockets), 0);

    pid_t child = start_child(be_forked_child, &kept);
    close(kept.sockets[1]);
    assert_int_equal(read(kept.sockets[0], &childs, sizeof childs), sizeof childs);
    bool served = server_writes(&childs, 'c');
    assert_int_equal(write(kept.sockets[0], "", 1), 1);
    assert_true(ends_well(child) && served);
    close(kept.sockets[0]);

    assert_true(server_writes(&kept.ticket, 'p') && holds_only(region_data(kept.pooled), MIB, 'p'));
    assert_true(server_writes(&wrapped, 'w') && holds_only(pages, sizeof pages, 'w'));
    ticket_close(&kept.ticket, TICKET_CONFIRMED);
    ticket_close(&wrapped, TICKET_CONFIRMED);
    pool_give(kept.pooled);
    region_unwrap(kept.wrapped);
}

void check_descriptors(void (*open)(void))
{
    bool before[256];
    for (int descriptor = 0; descriptor < (int)COUNT(before); descriptor++)
        before[descriptor] = fcntl(descriptor, F_GETFD) >= 0;
    open();
    int opened = 0;
    for (int descriptor = 0; descriptor < (int)COUNT(before); descriptor++) {
        int flags = fcntl(descriptor, F_GETFD);
        if (flags < 0 || before[descriptor])
            continue;
        assert_true(descriptor >= FIRST_OWN_DESCRIPTOR && (flags & FD_CLOEXEC));
        opened++;
    }
    assert_true(opened > 0);
}
