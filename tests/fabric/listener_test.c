// Whom the RC listener admits, and for how long.
#include "tests/fabric/world.h"

#include "core/fabric/address.h"

#include <dlfcn.h>
#include <rdma/rdma_cma.h>

#define RC TRANSPORT_RC

static enum rdma_cm_event_type next_event(struct rdma_cm_id *id)
{
    struct rdma_cm_event *event;
    assert_int_equal(rdma_get_cm_event(id->channel, &event), 0);
    enum rdma_cm_event_type type = event->event;
    rdma_ack_cm_event(event);
    return type;
}

// Connects as a server that never hangs up. NULL if it is refused.
static struct rdma_cm_id *dial(const struct ticket *ticket)
{
    void (*act_as_server)(bool) = (void (*)(bool))dlsym(RTLD_DEFAULT, "nic_act_as_server");
    act_as_server(true);
    ip_address listener;
    union socket_address address;
    memcpy(&listener, ticket->gid, sizeof listener);
    address_to_socket(&listener, ticket->port, &address);
    struct rdma_cm_id *id;
    assert_int_equal(rdma_create_id(rdma_create_event_channel(), &id, NULL, RDMA_PS_TCP), 0);
    assert_true(!rdma_resolve_addr(id, NULL, &address.any, 1000) && next_event(id) == RDMA_CM_EVENT_ADDR_RESOLVED);
    assert_true(!rdma_resolve_route(id, 1000) && next_event(id) == RDMA_CM_EVENT_ROUTE_RESOLVED);
    struct ibv_cq *cq = ibv_create_cq(id->verbs, 2, NULL, NULL, 0);
    struct ibv_qp_init_attr qp = {.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}};
    assert_int_equal(rdma_create_qp(id, ibv_alloc_pd(id->verbs), &qp), 0);
    bool connected = !rdma_connect(id, &(struct rdma_conn_param){0}) && next_event(id) == RDMA_CM_EVENT_ESTABLISHED;
    act_as_server(false);
    return connected ? id : NULL;
}

static void admits_only_while_a_ticket_is_open(void **state)
{
    struct ticket ticket = open_all(take(MIB, get_grant(RC)));
    assert_true(has_thread("s3shunt-listen"));
    for (int i = 0; i < 100; i++)
        assert_true(server_writes(&ticket, 'a'));
    ticket_close(&ticket, TICKET_CONFIRMED);
    assert_null(dial(&ticket));
}

static void caps_connections_and_ages_them_out(void **state)
{
    struct region *region = take(MIB, get_grant(RC));
    struct ticket ticket = open_all(region);
    struct rdma_cm_id *held[101];
    int connections = 0;
    while (connections < 100 && (held[connections] = dial(&ticket)))
        connections++;
    assert_int_equal(connections, 33);
    struct ticket second = open_all(region);
    held[connections] = dial(&second);
    assert_non_null(held[connections]);
    assert_null(dial(&second));

    ticket_close(&ticket, TICKET_CONFIRMED);
    ticket_close(&second, TICKET_CONFIRMED);
    // All of them, since a new ticket would keep those that are still open.
    for (int i = 0; i <= connections; i++)
        assert_int_equal(next_event(held[i]), RDMA_CM_EVENT_DISCONNECTED);
    ticket = open_all(region);
    assert_true(server_writes(&ticket, 'a'));
}

static void listen_beside_the_parent(void *unused)
{
    struct ticket ticket = open_all(take(MIB, get_grant(RC)));
    assert_int_not_equal(ticket.port, 18181);
    assert_true(server_writes(&ticket, 'c'));
}

static void takes_the_named_port_if_it_is_free(void **state)
{
    setenv("S3SHUNT_LISTEN", "127.0.0.2:18181", 1);
    knob("devices", "3");
    for (int i = 0; i < 50; i++)
        assert_int_equal(get_once(RC), 2);
    assert_int_equal(open_all(take(MIB, get_grant(RC))).port, 18181);
    assert_true(in_child(listen_beside_the_parent, NULL));
}

static void wildcard_means_each_rail(void **state)
{
    setenv("S3SHUNT_LISTEN", "0.0.0.0:18181", 1);
    knob("devices", "2");
    struct ticket one = open_all(take(MIB, get_grant(RC))), other = open_all(take(MIB, get_grant(RC)));
    assert_true(one.port == 18181 && other.port == 18181 && one.gid[15] != other.gid[15]);
    assert_true(server_writes(&one, 'a') && server_writes(&other, 'b'));
}

static void listens_on_infiniband_where_told(void **state)
{
    setenv("S3SHUNT_LISTEN", "127.0.0.1", 1);
    knob("link", "infiniband");
    assert_int_equal(get_once(RC), 1);
}

static void open_listener(void)
{
    take(MIB, get_grant(RC));
}

static void keeps_off_low_descriptors(void **state)
{
    check_descriptors(open_listener);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(admits_only_while_a_ticket_is_open), cmocka_unit_test(caps_connections_and_ages_them_out),
        cmocka_unit_test(takes_the_named_port_if_it_is_free), cmocka_unit_test(wildcard_means_each_rail),
        cmocka_unit_test(listens_on_infiniband_where_told),   cmocka_unit_test(keeps_off_low_descriptors),
    };
    return run_apart(tests, COUNT(tests), argc > 1 ? argv[1] : NULL);
}
