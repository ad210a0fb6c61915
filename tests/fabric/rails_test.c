// Which device and GID a ticket names. get_once tells by the last byte of the address: N + 1 for mlx5_N.
#include "tests/fabric/world.h"

#include <sched.h>
#include <stdio.h>

#define DC TRANSPORT_DC

static int count_gets_at(int where, int gets)
{
    int count = 0;
    while (gets-- > 0)
        count += get_once(DC) == where;
    return count;
}

static struct port_description describe(size_t which, size_t of)
{
    struct port_description ports[8];
    assert_int_equal(fabric_describe("127.0.0.1", ports, COUNT(ports)), of);
    return ports[which];
}

// Keeps this thread on its CPU, and names that CPU's NUMA node and another.
static void set_numa_nodes(const char *local_knob, const char *remote_knob)
{
    unsigned cpu, node;
    cpu_set_t only = {0};
    assert_int_equal(getcpu(&cpu, &node), 0);
    CPU_SET(cpu, &only);
    assert_int_equal(sched_setaffinity(0, sizeof only, &only), 0);
    char text[16];
    snprintf(text, sizeof text, "%u", node);
    knob(local_knob, text);
    snprintf(text, sizeof text, "%u", node + 1);
    knob(remote_knob, text);
}

static void finds_the_gid_beyond_holes(void **state)
{
    knob("gids", "! ! ! ! fe80::1/v1 fe80::1 127.0.0.1/v1 127.0.0.1");
    assert_int_equal(get_once(DC), 1);
    assert_int_equal(counters().gid_index, 7);
    struct port_description port = describe(0, 1);
    assert_string_equal(port.device, "mlx5_0");
    assert_string_equal(port.state, "active");
    assert_string_equal(port.gid, "127.0.0.1");
    assert_string_equal(port.gid_type, "RoCE v2");
    assert_true(port.gid_index == 7 && port.dc && port.rc && port.routed && port.mtu >= 256 && !port.unusable);
}

static void uses_an_ipv6_only_fabric(void **state)
{
    knob("gids", "fe80::1 - fd00::9");
    assert_int_equal(get_once(DC), 9);
    assert_int_equal(get_once(TRANSPORT_RC), 9);
}

static void prefers_the_gid_on_the_route(void **state)
{
    knob("gids", "fd00::5 198.51.100.6 127.0.0.7");
    assert_int_equal(get_once(DC), 7);
    server_is_at("localhost"); // with one rail, a name is not looked up, so there is no route
    assert_int_equal(get_once(DC), 6);
    assert_false(has_thread("s3shunt-resolve"));
}

static void uses_infiniband(void **state)
{
    knob("link", "infiniband");
    struct ticket ticket = open_all(take(MIB, get_grant(DC)));
    assert_int_equal(ticket.lid, 1);
    assert_true(server_writes(&ticket, 'i'));
    assert_string_equal(describe(0, 1).link_layer, "InfiniBand");
}

static void says_why_a_port_is_unusable(void **state)
{
    setenv("S3SHUNT_DEVICES", "mlx5_0,mlx5_1,mlx5_2;gid=20,mlx5_3:2,mlx5_9", 1);
    knob("devices", "5");
    knob("mlx5_0.port", "down");
    knob("mlx5_1.gids", "fe80::1 127.0.0.2/v1");
    assert_int_equal(fabric_open(), REASON_NO_DEVICE);
    assert_false(fabric_has_dc());
    const char *causes[] = {"not active", "no RoCE v2", "GID index", "not there", "not there"};
    for (size_t i = 0; i < COUNT(causes); i++)
        assert_non_null(strstr(describe(i, COUNT(causes)).unusable, causes[i]));
}

static void applies_the_device_setting(void **state)
{
    setenv("S3SHUNT_DEVICES", "mlx5_0:1;gid=2;tc=106;sl=3;pkey=0x12", 1);
    knob("devices", "3");
    knob("gids", "fe80::1 127.0.0.1 198.51.100.8");
    knob("pkeys", "0xffff 0x0012 0x8012");
    assert_int_equal(get_once(DC), 8);
    struct counters seen = counters();
    assert_true(seen.opens == 1 && seen.gid_index == 2);
    assert_true(seen.traffic_class == 106 && seen.service_level == 3 && seen.pkey_index == 2);
}

static void dc_goes_only_where_it_is_spoken(void **state)
{
    knob("devices", "2");
    knob("mlx5_0.dc", "off");
    assert_true(fabric_has_dc());
    assert_int_equal(count_gets_at(2, 100), 100);
    assert_false(has_thread("s3shunt-listen"));
}

static void spreads_tickets_with_few_registrations(void **state)
{
    knob("devices", "2");
    struct region *windows[4];
    for (size_t i = 0; i < COUNT(windows); i++)
        windows[i] = take(MIB, get_grant(DC));
    int on_first = 0;
    for (size_t i = 0; i < 1000; i++) {
        struct ticket ticket = open_all(windows[i % COUNT(windows)]);
        on_first += ticket.gid[15] == 1;
        ticket_close(&ticket, TICKET_CONFIRMED);
    }
    assert_int_equal(on_first, 500);
    assert_int_equal(counters().registration_attempts, COUNT(windows));

    assert_in_range(count_gets_at(1, 400), 180, 220);
    assert_in_range(counters().registration_attempts, COUNT(windows) + 2, COUNT(windows) + 16);
    assert_int_equal(counters().live_regions, COUNT(windows) + 1);
}

static void spreads_a_wrapped_region(void **state)
{
    knob("devices", "2");
    static char memory[4096];
    struct grant grant = get_grant(DC);
    struct region *region;
    assert_int_equal(region_wrap(memory, sizeof memory, HOST_MEMORY, 0, &grant, &region), REASON_NONE);
    struct ticket tickets[20];
    int on_first = 0;
    for (size_t i = 0; i < COUNT(tickets); i++) {
        tickets[i] = open_all(region);
        on_first += tickets[i].gid[15] == 1;
    }
    assert_in_range(on_first, 9, 11);
    assert_int_equal(counters().registration_attempts, 2);
}

static void prefers_the_local_rail(void **state)
{
    knob("devices", "2");
    set_numa_nodes("mlx5_1.numa", "mlx5_0.numa");
    assert_int_equal(get_once(DC), 2);
    assert_in_range(count_gets_at(2, 300), 180, 220);
}

static void reachability_wins_over_locality(void **state)
{
    knob("devices", "3");
    set_numa_nodes("mlx5_0.numa", "mlx5_1.numa");
    knob("mlx5_0.gids", "198.51.100.1");
    knob("mlx5_0.reachable", "off");
    knob("mlx5_2.gids", "203.0.113.3");
    server_is_at("localhost");
    assert_eventually(get_once(DC) == 2 && !has_thread("s3shunt-resolve"));
    assert_int_equal(count_gets_at(2, 200), 200);
    // In a long run the others get their try, and the one that works joins in.
    assert_eventually(count_gets_at(3, 200) > 50);
}

static void failed_rail_rests_and_returns(void **state)
{
    knob("devices", "2");
    knob("mlx5_0.reachable", "off");
    assert_eventually(count_gets_at(-1, 20) > 0);
    assert_true(count_gets_at(2, 200) >= 198);
    knob("mlx5_0.reachable", "on");
    knob("mlx5_0.gids", "- - - - - 127.0.0.1");
    assert_eventually(get_once(DC) == 1);
    assert_int_equal(counters().gid_index, 5);
    assert_in_range(count_gets_at(1, 400), 160, 240);
}

static void decline_marks_no_rail(void **state)
{
    knob("devices", "2");
    struct region *region = take(MIB, get_grant(DC));
    struct ticket ticket = open_all(region);
    int declined = ticket.gid[15];
    ticket_close(&ticket, TICKET_UNCONFIRMED);
    assert_in_range(count_gets_at(declined, 100), 30, 70);
}

static void only_rail_is_read_again_and_never_rests(void **state)
{
    for (enum transport transport = DC; transport <= TRANSPORT_RC; transport++) {
        knob("reachable", "off");
        for (int i = 0; i < 20; i++)
            assert_int_equal(get_once(transport), -1);
        knob("reachable", "on");
        assert_int_equal(get_once(transport), 1);
    }
    knob("gids", "fe80::1 - - - - - 127.0.0.1");
    assert_int_equal(get_once(DC), -1);
    assert_int_equal(get_once(DC), 1);
    assert_int_equal(counters().gid_index, 6);

    knob("port", "down");
    assert_int_equal(get_once(DC), -1);
    assert_int_equal(fabric_open(), REASON_NO_DEVICE);
    knob("port", "up");
    assert_eventually(get_once(DC) == 1);
}

static void reopens_a_device_that_was_reset(void **state)
{
    assert_int_equal(get_once(DC), 1);
    knob("fail", "ibv_query_port:2");
    struct ticket ticket = open_all(take(MIB, get_grant(DC)));
    ticket_close(&ticket, TICKET_FAILED);
    assert_int_equal(get_once(DC), 1);
    assert_int_equal(counters().opens, 2);
    assert_null(describe(0, 1).unusable);
}

static void finds_a_device_that_appears_later(void **state)
{
    knob("devices", "0");
    for (int i = 0; i < 1000; i++)
        assert_int_equal(fabric_open(), REASON_NO_DEVICE);
    assert_true(counters().calls < 10);
    knob("devices", "1");
    assert_eventually(get_once(DC) == 1);
}

static void broken_target_is_not_tried_for_each_request(void **state)
{
    knob("fail", "mlx5dv_create_qp");
    assert_int_equal(count_gets_at(0, 200), 200);
    assert_true(counters().injected_failures < 5);
    knob("fail", "");
    assert_eventually(get_once(DC) == 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_the_gid_beyond_holes),
        cmocka_unit_test(uses_an_ipv6_only_fabric),
        cmocka_unit_test(prefers_the_gid_on_the_route),
        cmocka_unit_test(uses_infiniband),
        cmocka_unit_test(says_why_a_port_is_unusable),
        cmocka_unit_test(applies_the_device_setting),
        cmocka_unit_test(dc_goes_only_where_it_is_spoken),
        cmocka_unit_test(spreads_tickets_with_few_registrations),
        cmocka_unit_test(spreads_a_wrapped_region),
        cmocka_unit_test(prefers_the_local_rail),
        cmocka_unit_test(reachability_wins_over_locality),
        cmocka_unit_test(failed_rail_rests_and_returns),
        cmocka_unit_test(decline_marks_no_rail),
        cmocka_unit_test(only_rail_is_read_again_and_never_rests),
        cmocka_unit_test(reopens_a_device_that_was_reset),
        cmocka_unit_test(finds_a_device_that_appears_later),
        cmocka_unit_test(broken_target_is_not_tried_for_each_request),
    };
    return run_apart(tests, COUNT(tests), argc > 1 ? argv[1] : NULL);
}
