// The RC path on the kernel's own verbs. It runs as root inside scripts/rdma-vm, with rxe0 at 192.0.2.1 and rxe1 at
// 192.0.2.17, and changes that guest's links and cgroups.
#include "tests/fabric/world.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define RC TRANSPORT_RC
enum { FIRST_RAIL = 1, SECOND_RAIL = 17, NOBODY = 65534 };

static int aim_at_first_rail(void **state)
{
    server_is_at("192.0.2.1");
    return 0;
}

static void write_file(const char *path, const char *text)
{
    int file = open(path, O_WRONLY);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
}

// Returns how many lines it printed.
static int run(const char *command)
{
    FILE *output = popen(command, "r"); // NOLINT(cert-env33-c): the commands are constants
    int lines = 0;
    for (char line[512]; fgets(line, sizeof line, output);)
        lines++;
    assert_int_equal(pclose(output), 0);
    return lines;
}

static void open_listener(void)
{
    pool_give(take(MIB, get_grant(RC)));
}

static void describes_both_rails(void **state)
{
    check_descriptors(open_listener);
    struct port_description ports[4];
    assert_int_equal(fabric_describe("192.0.2.1", ports, COUNT(ports)), 2);
    for (int i = 0; i < 2; i++) {
        bool first = strcmp(ports[i].device, "rxe0") == 0;
        assert_string_equal(ports[i].gid, first ? "192.0.2.1" : "192.0.2.17");
        assert_true(ports[i].routed == first && ports[i].rc && !ports[i].dc && ports[i].mtu == 4096);
    }
    assert_false(fabric_has_dc());
}

static void late_write_changes_nothing(void **state)
{
    struct region *region = take(MIB, get_grant(RC));
    struct ticket late = open_all(region);
    assert_true(server_writes(&late, 'a'));
    ticket_close(&late, TICKET_UNCONFIRMED);
    struct ticket next = open_all(region);
    assert_true(server_writes(&next, 'b'));
    assert_false(server_writes(&late, 'x'));
    assert_false(server_reads(&next, 'b'));
    assert_true(holds_only(region_data(region), MIB, 'b'));
    ticket_close(&next, TICKET_CONFIRMED);
    assert_false(server_writes(&next, 'x'));
}

static void server_reads_what_was_written_after_pinning(void **state)
{
    struct grant grant = put_grant(RC);
    struct region *region = take(2 * MIB, grant);
    memset(region_data(region), 'p', 2 * MIB);
    struct ticket ticket = open_all(region);
    assert_true(server_reads(&ticket, 'p'));
    assert_false(server_writes(&ticket, 'x'));

    char *data = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memset(data, 'r', MIB), MIB, PROT_READ), 0);
    assert_int_equal(region_wrap(data + 13, 70001, HOST_MEMORY, 0, &grant, &region), REASON_NONE);
    ticket = open_all(region);
    assert_true(server_reads(&ticket, 'r'));
}

static void child_leaves_nothing_pinned(void **state)
{
    check_forked_child(get_grant(RC));
    assert_eventually(run("rdma resource show mr") == 0);
}

static void shrinks_to_the_memlock_limit(void **state)
{
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){3 * MIB + 512 * KIB, 4 * MIB}), 0);
    assert_int_equal(setuid(NOBODY), 0);
    struct grant grant = get_grant(RC);
    struct region *region;
    for (size_t expected = 2 * MIB; expected >= MIB; expected -= MIB) {
        assert_int_equal(pool_take(MIB, 8 * MIB, &grant, &region), REASON_NONE);
        assert_int_equal(region_size(region), expected);
    }
    assert_int_equal(pool_take(MIB, 8 * MIB, &grant, &region), REASON_MEMLOCK);
}

static void stays_within_an_outer_cgroup(void **state)
{
    assert_true(mkdir("/tmp/cgroup", 0700) == 0 && mount("none", "/tmp/cgroup", "cgroup2", 0, NULL) == 0);
    write_file("/tmp/cgroup/cgroup.subtree_control", "+memory");
    assert_true(mkdir("/tmp/cgroup/job", 0700) == 0 && mkdir("/tmp/cgroup/job/step", 0700) == 0);
    write_file("/tmp/cgroup/job/memory.max", "64M");
    write_file("/tmp/cgroup/job/step/cgroup.procs", "0");
    struct grant grant = get_grant(RC);
    struct region *region;
    size_t taken = 0;
    while (pool_take(MIB, 8 * MIB, &grant, &region) == REASON_NONE)
        taken += region_size(region);
    assert_in_range(taken, 16 * MIB, 32 * MIB);
}

static void follows_a_gid_to_another_index(void **state)
{
    setenv("S3SHUNT_DEVICES", "rxe0", 1);
    assert_int_equal(get_once(RC), FIRST_RAIL);
    struct ticket stale = open_all(take(MIB, get_grant(RC)));
    run("ip address del 192.0.2.1/28 dev rail0");
    assert_false(server_writes(&stale, 'x'));
    ticket_close(&stale, TICKET_FAILED);
    struct ticket ipv6 = open_all(take(MIB, get_grant(RC)));
    assert_true(ipv6.gid[0] == 0xfd && server_writes(&ipv6, '6'));

    run("ip address add fd00:0:0:9::9/64 dev rail0 nodad && sleep 0.3 && ip address add 192.0.2.1/28 dev rail0");
    struct port_description port;
    assert_eventually(fabric_describe(NULL, &port, 1) == 1 && strcmp(port.gid, "192.0.2.1") == 0);
    struct ticket ipv4 = open_all(take(MIB, get_grant(RC)));
    assert_true(ipv4.gid[12] == 192 && server_writes(&ipv4, '4'));
}

// This comes last, since rxe's connection manager does not recover from a link that was down.
static void fails_over_when_a_link_goes_down(void **state)
{
    assert_int_equal(get_once(RC), FIRST_RAIL);
    run("ip link set rail0 down");
    assert_int_equal(get_once(RC), -FIRST_RAIL);
    for (int i = 0; i < 3; i++)
        assert_int_equal(get_once(RC), SECOND_RAIL);
}

int main(int argc, char **argv)
{
    if (access("/sys/class/infiniband/rxe1", F_OK) != 0 || access("/sys/class/net/rail1", F_OK) != 0) {
        fputs("run this under RDMA_VM_RAILS=2 scripts/rdma-vm\n", stderr);
        return 2;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(describes_both_rails, aim_at_first_rail),
        cmocka_unit_test_setup(late_write_changes_nothing, aim_at_first_rail),
        cmocka_unit_test_setup(server_reads_what_was_written_after_pinning, aim_at_first_rail),
        cmocka_unit_test_setup(child_leaves_nothing_pinned, aim_at_first_rail),
        cmocka_unit_test_setup(shrinks_to_the_memlock_limit, aim_at_first_rail),
        cmocka_unit_test_setup(stays_within_an_outer_cgroup, aim_at_first_rail),
        cmocka_unit_test_setup(follows_a_gid_to_another_index, aim_at_first_rail),
        cmocka_unit_test_setup(fails_over_when_a_link_goes_down, aim_at_first_rail),
    };
    return run_apart(tests, COUNT(tests), argc > 1 ? argv[1] : NULL);
}
