// What a key opens, and when it stops doing so.
#include "tests/fabric/world.h"

#include <fcntl.h>
#include <sys/mman.h>

static enum transport transport_of(void **state)
{
    return *state ? TRANSPORT_RC : TRANSPORT_DC;
}

static struct region *wrap(void *data, size_t size, struct grant grant)
{
    struct region *region;
    assert_int_equal(region_wrap(data, size, HOST_MEMORY, 0, &grant, &region), REASON_NONE);
    return region;
}

static char *map(size_t size, int protection)
{
    char *data = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    return data;
}

static void key_serves_one_direction(void **state)
{
    struct region *region = take(MIB, get_grant(transport_of(state)));
    struct ticket get = open_all(region);
    assert_true(server_writes(&get, 'g') && holds_only(region_data(region), MIB, 'g'));
    assert_false(server_reads(&get, 'g'));
    ticket_close(&get, TICKET_CONFIRMED);
    pool_give(region);

    assert_ptr_equal(take(MIB, put_grant(transport_of(state))), region);
    memset(region_data(region), 'p', MIB);
    struct ticket put = open_all(region);
    assert_false(server_writes(&put, 'x'));
    assert_false(server_writes(&get, 'x'));
    assert_true(server_reads(&put, 'p'));
    assert_int_equal(counters().live_regions, 1);
}

static void only_a_confirmed_key_lives_on(void **state)
{
    struct region *region = take(MIB, get_grant(transport_of(state)));
    for (enum ticket_outcome outcome = TICKET_CONFIRMED; outcome <= TICKET_FAILED; outcome++) {
        struct ticket old = open_all(region);
        ticket_close(&old, outcome);
        ticket_close(&old, TICKET_FAILED);
        struct ticket new = open_all(region);
        assert_int_equal(new.rkey == old.rkey, outcome == TICKET_CONFIRMED);
        assert_true(server_writes(&new, 'n'));
        assert_int_equal(server_writes(&old, 'o'), outcome == TICKET_CONFIRMED);
        assert_true(holds_only(region_data(region), MIB, outcome == TICKET_CONFIRMED ? 'o' : 'n'));
        ticket_close(&new, TICKET_CONFIRMED);
    }
}

static void another_party_gets_a_clear_buffer(void **state)
{
    struct grant grant = put_grant(transport_of(state));
    struct region *region = take(MIB, grant);
    memset(region_data(region), 's', MIB);
    struct ticket first = open_all(region);
    ticket_close(&first, TICKET_CONFIRMED);
    pool_give(region);

    grant.party++;
    assert_ptr_equal(take(MIB, grant), region);
    struct ticket second = open_all(region);
    assert_true(server_reads(&second, 0));
    assert_false(server_reads(&first, 0));
}

static void unrevokable_key_is_shut_out(void **state)
{
    struct grant grant = get_grant(transport_of(state));
    struct region *region = take(MIB, grant), *bystander = take(MIB, grant);
    char *data = region_data(region);
    struct ticket stuck = open_all(region), other = open_all(bystander), again;
    knob("fail", "ibv_dereg_mr:1");
    ticket_close(&stuck, TICKET_UNCONFIRMED);
    assert_false(server_writes(&stuck, 'x'));
    assert_int_not_equal(ticket_open(&again, region, 0, MIB), REASON_NONE);
    assert_true(ticket_revoked(&other));
    ticket_close(&other, TICKET_FAILED);
    pool_give(region);

    struct region *next = take(MIB, grant);
    assert_ptr_not_equal(region_data(next), data);
    again = open_all(next);
    other = open_all(bystander);
    assert_true(server_writes(&again, 'a') && server_writes(&other, 'b'));
    again.rkey = stuck.rkey;
    again.address = stuck.address;
    assert_false(server_writes(&again, 'x'));
    assert_true(holds_only(data, MIB, 0));
}

static void wrapped_key_covers_exactly_its_bytes(void **state)
{
    char *data = map(MIB, PROT_READ | PROT_WRITE);
    struct region *region = wrap(data + 13, 70001, get_grant(transport_of(state)));
    struct ticket ticket = open_all(region), outside = ticket;
    assert_true(server_writes(&ticket, 'w'));
    outside.length++;
    assert_false(server_writes(&outside, 'x'));
    outside.address--;
    assert_false(server_writes(&outside, 'x'));
    assert_true(data[12] == 0 && holds_only(data + 13, 70001, 'w') && data[70014] == 0);
    assert_int_not_equal(ticket_open(&outside, region, 1, 70001), REASON_NONE);
    assert_int_not_equal(ticket_open(&outside, region, SIZE_MAX, 2), REASON_NONE);
    ticket_close(&ticket, TICKET_CONFIRMED);
    region_unwrap(region);
    assert_false(server_writes(&ticket, 'x'));
}

static void wraps_read_only_memory_above_4_gib(void **state)
{
    setenv("S3SHUNT_MEMORY", "5g", 1);
    size_t size = 4 * GIB + MIB;
    char *data = map(size, PROT_READ | PROT_WRITE);
    madvise(data, size, MADV_HUGEPAGE);
    memset(data + 4 * GIB, 'e', MIB);
    assert_int_equal(mprotect(data, size, PROT_READ), 0);
    struct grant get = get_grant(transport_of(state));
    struct region *region;
    assert_int_equal(region_wrap(data, MIB, HOST_MEMORY, 0, &get, &region), REASON_FAILED);
    struct ticket ticket;
    assert_int_equal(ticket_open(&ticket, wrap(data, size, put_grant(get.transport)), 4 * GIB, MIB), REASON_NONE);
    assert_true(server_reads(&ticket, 'e'));
}

static void wraps_a_dmabuf_and_closes_it(void **state)
{
    int dmabuf = descriptor_move_high(memfd_create("device", 0));
    assert_int_equal(ftruncate(dmabuf, MIB), 0);
    const char *memory = mmap(NULL, MIB, PROT_READ, MAP_SHARED, dmabuf, 0);
    struct grant grant = get_grant(transport_of(state));
    struct region *region;
    assert_int_equal(region_wrap(map(MIB, PROT_NONE) + 100, 5000, dmabuf, 64 * KIB + 100, &grant, &region),
                     REASON_NONE);
    struct ticket ticket = open_all(region);
    assert_true(server_writes(&ticket, 'd') && holds_only(memory + 64 * KIB + 100, 5000, 'd'));
    ticket_close(&ticket, TICKET_CONFIRMED);
    region_unwrap(region);
    assert_int_equal(fcntl(dmabuf, F_GETFD), -1);
}

static void tickets_share_a_key_and_its_end(void **state)
{
    struct region *region = wrap(map(MIB, PROT_READ | PROT_WRITE), MIB, get_grant(transport_of(state)));
    struct ticket first = open_all(region), second = open_all(region);
    assert_false(ticket_revoked(&second));
    ticket_close(&first, TICKET_UNCONFIRMED);
    struct ticket third = open_all(region);
    assert_true(ticket_revoked(&second));
    assert_false(server_writes(&second, 'x'));
    ticket_close(&second, TICKET_FAILED);
    assert_false(ticket_revoked(&third));
    assert_true(server_writes(&third, 't'));
}

static void fork_protection_refuses_part_of_a_page(void **state)
{
    setenv("RDMAV_FORK_SAFE", "1", 1);
    struct grant grant = get_grant(transport_of(state));
    char *data = map(MIB, PROT_READ | PROT_WRITE);
    struct region *region;
    assert_int_equal(region_wrap(data + 8, 64 * KIB, HOST_MEMORY, 0, &grant, &region), REASON_FAILED);
    assert_int_equal(region_wrap(data, 64 * KIB + 8, HOST_MEMORY, 0, &grant, &region), REASON_FAILED);
    assert_int_equal(counters().registration_attempts, 0);
    check_forked_child(grant);
}

static void child_forgets_and_opens_its_own(void **state)
{
    check_forked_child(get_grant(transport_of(state)));
}

#define ON_BOTH(test)                       \
    {#test "_dc", test, NULL, NULL, NULL},  \
    {                                       \
#test "_rc", test, NULL, NULL, "rc" \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(key_serves_one_direction),
        ON_BOTH(only_a_confirmed_key_lives_on),
        ON_BOTH(another_party_gets_a_clear_buffer),
        ON_BOTH(unrevokable_key_is_shut_out),
        ON_BOTH(wrapped_key_covers_exactly_its_bytes),
        ON_BOTH(tickets_share_a_key_and_its_end),
        cmocka_unit_test(wraps_read_only_memory_above_4_gib),
        cmocka_unit_test(wraps_a_dmabuf_and_closes_it),
        cmocka_unit_test(fork_protection_refuses_part_of_a_page),
        ON_BOTH(child_forgets_and_opens_its_own),
    };
    return run_apart(tests, COUNT(tests), argc > 1 ? argv[1] : NULL);
}
