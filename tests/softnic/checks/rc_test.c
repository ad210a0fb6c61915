// rc_test [ADDRESS [COMMAND]]: rc_move against a listener at ADDRESS, on softnic or on real verbs.
// With COMMAND, checks instead that running it in the middle of a transfer makes the transfer fail.
#include "tests/softnic/initiator.h"

#include <setjmp.h>
#include <stdarg.h>

#include <arpa/inet.h>
#include <cmocka.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 1 << 20, LONG_SIZE = 64 << 20 };
enum { READABLE = IBV_ACCESS_REMOTE_READ, WRITABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE };

static const char *listen_address = "127.0.0.1";
static struct rdma_event_channel *channel;
static struct rdma_cm_id *listener;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static char client_bytes[LONG_SIZE], server_bytes[LONG_SIZE];

struct transfer {
    struct rc_target target;
    bool write, reject;
    size_t length;
    const char *interruption;
    atomic_bool ended, moved;
};

static int start_listener(void **state)
{
    (void)state;
    struct addrinfo *address;
    assert_int_equal(getaddrinfo(listen_address, NULL, &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &address), 0);
    assert_non_null(channel = rdma_create_event_channel());
    assert_int_equal(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP), 0);
    assert_int_equal(rdma_bind_addr(listener, address->ai_addr), 0);
    freeaddrinfo(address);
    assert_int_equal(rdma_listen(listener, 8), 0);
    assert_non_null(pd = ibv_alloc_pd(listener->verbs));
    assert_non_null(cq = ibv_create_cq(listener->verbs, 16, NULL, NULL, 0));
    return 0;
}

static int stop_listener(void **state)
{
    (void)state;
    int failed = ibv_destroy_cq(cq) || ibv_dealloc_pd(pd) || rdma_destroy_id(listener);
    rdma_destroy_event_channel(channel);
    return failed;
}

static struct rdma_cm_id *answer(struct rdma_cm_id *id, bool reject)
{
    if (reject) {
        assert_int_equal(rdma_reject(id, NULL, 0), 0);
        return id;
    }
    struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}};
    assert_int_equal(rdma_create_qp(id, pd, &attr), 0);
    assert_int_equal(rdma_accept(id, &(struct rdma_conn_param){.responder_resources = 1}), 0);
    return id;
}

static void *serve(void *argument)
{
    struct transfer *transfer = argument;
    transfer->moved = rc_move(&transfer->target, transfer->write, server_bytes, transfer->length);
    transfer->ended = true;
    return NULL;
}

static bool run(struct transfer *transfer)
{
    pthread_t server;
    struct rdma_cm_id *connection = NULL;
    assert_int_equal(pthread_create(&server, NULL, serve, transfer), 0);
    while (!transfer->ended) {
        struct rdma_cm_event *event;
        if (poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, 10) != 1)
            continue;
        assert_int_equal(rdma_get_cm_event(channel, &event), 0);
        if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
            connection = answer(event->id, transfer->reject);
        else if (event->event == RDMA_CM_EVENT_ESTABLISHED && transfer->interruption)
            assert_int_equal(system(transfer->interruption), 0); // NOLINT(cert-env33-c): the caller's own command
        else if (event->event == RDMA_CM_EVENT_DISCONNECTED)
            rdma_disconnect(event->id);
        rdma_ack_cm_event(event);
    }
    pthread_join(server, NULL);
    if (connection && connection->qp)
        rdma_destroy_qp(connection);
    assert_true(!connection || rdma_destroy_id(connection) == 0);
    return transfer->moved;
}

static struct rc_target token_for(const struct ibv_mr *mr)
{
    assert_non_null(mr);
    struct rc_target token = {
        .address16 = {[10] = 0xff, 0xff},
        .port = ntohs(rdma_get_src_port(listener)),
        .rkey = mr->rkey,
        .address = (uintptr_t)mr->addr,
    };
    assert_true(inet_pton(AF_INET, listen_address, token.address16 + 12) ||
                inet_pton(AF_INET6, listen_address, token.address16));
    return token;
}

static void bytes_move_both_ways(void **state)
{
    (void)state;
    for (int write = 0; write <= 1; write++) {
        char *from = write ? server_bytes : client_bytes, *to = write ? client_bytes : server_bytes;
        for (int i = 0; i < SIZE; i++)
            from[i] = (char)(write + i % 251);
        struct ibv_mr *mr = ibv_reg_mr(pd, client_bytes, SIZE, write ? WRITABLE : READABLE);
        assert_true(run(&(struct transfer){.target = token_for(mr), .write = write, .length = SIZE}));
        assert_memory_equal(from, to, SIZE);
        assert_int_equal(ibv_dereg_mr(mr), 0);
    }
}

static void refusals_are_failures(void **state)
{
    (void)state;
    struct ibv_mr *mr = ibv_reg_mr(pd, client_bytes, SIZE, READABLE);
    struct rc_target token = token_for(mr), nobody = token;
    nobody.port ^= 1;
    assert_false(run(&(struct transfer){.target = token, .length = SIZE, .write = true}));
    assert_false(run(&(struct transfer){.target = token, .length = SIZE + 1}));
    assert_false(run(&(struct transfer){.target = token, .length = SIZE, .reject = true}));
    assert_false(run(&(struct transfer){.target = nobody, .length = SIZE}));
    assert_true(run(&(struct transfer){.target = token, .length = SIZE}));
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_false(run(&(struct transfer){.target = token, .length = SIZE}));
}

static void an_interrupted_transfer_fails(void **state)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, client_bytes, LONG_SIZE, WRITABLE);
    server_bytes[0] = server_bytes[LONG_SIZE - 1] = 1;
    assert_false(
        run(&(struct transfer){.target = token_for(mr), .write = true, .length = LONG_SIZE, .interruption = *state}));
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_int_equal(client_bytes[0], 1);
    assert_int_equal(client_bytes[LONG_SIZE - 1], 0);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        listen_address = argv[1];
    if (argc > 2) {
        const struct CMUnitTest interrupted[] = {cmocka_unit_test_prestate(an_interrupted_transfer_fails, argv[2])};
        return cmocka_run_group_tests(interrupted, start_listener, stop_listener);
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(bytes_move_both_ways), cmocka_unit_test(refusals_are_failures)};
    return cmocka_run_group_tests(tests, start_listener, stop_listener);
}
