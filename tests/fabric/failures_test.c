// Fails each call to rdma-core in turn. No key may outlive its revocation, and the fabric must recover.
#include "tests/fabric/world.h"

#include <stdio.h>
#include <sys/mman.h>

struct run {
    enum transport transport;
    bool injected;
};

static void use_and_revoke(struct region *region, enum ticket_outcome outcome)
{
    struct ticket ticket;
    if (!region || ticket_open(&ticket, region, 0, region_size(region)) != REASON_NONE)
        return;
    bool moved = server_writes(&ticket, 'a');
    ticket_close(&ticket, outcome);
    assert_false(server_writes(&ticket, 'x'));
    assert_true(!moved || holds_only(region_data(region), region_size(region), 'a'));
}

static void exercise(void *argument)
{
    struct run *run = argument;
    struct grant grant = get_grant(run->transport);
    static char memory[5000];
    struct region *region;
    pool_take(64 * KIB, 64 * KIB, &grant, &region);
    use_and_revoke(region, TICKET_FAILED);
    pool_give(region);
    knob("gids", "fe80::1 127.0.0.1"); // so that the first gate is torn down
    region_wrap(memory, sizeof memory, HOST_MEMORY, 0, &grant, &region);
    use_and_revoke(region, TICKET_UNCONFIRMED);
    region_unwrap(region);

    knob("fail", "");
    run->injected = counters().injected_failures > 0;
    assert_eventually(get_once(run->transport) == 1);
    assert_true(counters().live_regions <= 2); // that buffer's, and one whose revocation was failed
    // What a device would not destroy is left alone on purpose.
    if (!counters().injected_failures)
        assert_no_leaks();
}

static void fail_each_call(enum transport transport)
{
    struct run *run = mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *run = (struct run){.transport = transport, .injected = true};
    setenv("S3SHUNT_LOG", "off", 1);
    int call = 0;
    while (run->injected) {
        char number[16];
        snprintf(number, sizeof number, "%d", ++call);
        softnic_begin();
        knob("gids", "fe80::1 - 127.0.0.1");
        knob("fail", number);
        bool passed = in_child(exercise, run);
        if (!softnic_end() || !passed)
            fail_msg("failing call %d", call);
    }
    assert_true(call > 30);
}

static void fail_each_dc_call(void **state)
{
    fail_each_call(TRANSPORT_DC);
}

static void fail_each_rc_call(void **state)
{
    fail_each_call(TRANSPORT_RC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(fail_each_dc_call), cmocka_unit_test(fail_each_rc_call)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
