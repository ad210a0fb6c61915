// softnic refuses what a card, its manual or this project forbids.
#include "tests/softnic/checks/dc_client.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void bytes_move_both_ways_and_are_counted(void **state)
{
    struct client *c = *state;
    long written = counter("bytes_written"), read = counter("bytes_read mlx5_0");
    struct ibv_mr *sink = ibv_reg_mr(c->pd, c->buffer, BUFFER_SIZE, WRITABLE | IBV_ACCESS_RELAXED_ORDERING);
    struct ibv_mr *source = ibv_reg_mr(c->pd, c->buffer + 7, 100, READABLE);
    struct dc_target get = token_for(c, sink), put = token_for(c, source);
    char part[100];
    assert_true(dc_move(&get, true, c->payload, BUFFER_SIZE));
    assert_memory_equal(c->buffer, c->payload, BUFFER_SIZE);
    assert_true(dc_move(&put, false, part, sizeof part));
    assert_memory_equal(part, c->payload + 7, sizeof part);

    assert_int_equal(counter("bytes_written") - written, BUFFER_SIZE);
    assert_int_equal(counter("bytes_read mlx5_0") - read, sizeof part);
    assert_int_equal(counter("live_bytes"), BUFFER_SIZE + sizeof part);
    assert_int_equal(ibv_dereg_mr(sink) | ibv_dereg_mr(source), 0);
    assert_int_equal(counter("live_regions"), 0);
    assert_int_equal(counter("peak_bytes"), BUFFER_SIZE + sizeof part);
}

static void assert_refused(const struct client *c, struct dc_target token, size_t length, const char *why)
{
    assert_false(dc_move(&token, true, c->payload, length));
    assert_logged("refusals", why);
    assert_int_equal(c->buffer[0] | c->buffer[1] | c->buffer[2], 0);
}

static void each_field_of_a_token_is_checked(void **state)
{
    struct client *c = *state;
    struct ibv_mr *mr = ibv_reg_mr(c->pd, c->buffer + 1, MIB, WRITABLE);
    const struct dc_target good = token_for(c, mr);
    struct dc_target bad[] = {good, good, good, good, good, good, good};
    bad[0].dc_key++, bad[1].dctn++, bad[2].rkey++, bad[3].gid[15]++, bad[4].lid++, bad[5].address--, bad[6].address++;
    const char *why[] = {"DC key", "no such QP", "key is dead", "GID", "LID", "bounds", "bounds"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        assert_refused(c, bad[i], MIB, why[i]);
    assert_refused(c, good, MIB + 1, "bounds");
    assert_false(dc_move(&good, false, c->payload, 1));
    assert_logged("refusals", "access right");

    assert_int_equal(ibv_dereg_mr(mr), 0);
    mr = ibv_reg_mr(c->pd, c->buffer + 1, MIB, READABLE);
    assert_refused(c, good, 1, "key is dead");
    assert_refused(c, token_for(c, mr), 1, "access right");
    assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void a_key_works_only_in_its_protection_domain(void **state)
{
    struct client *c = *state;
    struct ibv_pd *other = ibv_alloc_pd(c->context);
    struct ibv_mr *mr = ibv_reg_mr(other, c->buffer, MIB, WRITABLE);
    assert_refused(c, token_for(c, mr), 1, "protection domain");
    assert_int_equal(ibv_dealloc_pd(other), EBUSY);
    assert_logged("violations", "still in use");
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_int_equal(ibv_dereg_mr(mr), EINVAL);
    assert_logged("violations", "destroyed");
    assert_int_equal(ibv_dealloc_pd(other), 0);
}

static void registration_checks_rights_and_faults_pages_in(void **state)
{
    struct client *c = *state;
    assert_null(ibv_reg_mr(c->pd, c->buffer, MIB, READABLE | WRITABLE));
    assert_logged("violations", "both remote rights");
    assert_null(ibv_reg_mr(c->pd, c->buffer, MIB, IBV_ACCESS_REMOTE_WRITE));
    assert_logged("violations", "needs local write");
    assert_null(ibv_reg_mr(c->pd, c->buffer, 0, READABLE));
    assert_logged("violations", "zero");

    unsigned char resident;
    assert_int_equal(ibv_dereg_mr(ibv_reg_mr(c->pd, c->buffer, BUFFER_SIZE, WRITABLE)), 0);
    assert_int_equal(mincore(c->buffer + BUFFER_SIZE - MIB, 1, &resident), 0);
    assert_true(resident & 1);

    mprotect(c->buffer, MIB, PROT_READ);
    assert_null(ibv_reg_mr(c->pd, c->buffer, MIB, WRITABLE));
    assert_int_equal(errno, EFAULT);
    assert_int_equal(ibv_dereg_mr(ibv_reg_mr(c->pd, c->buffer, MIB, READABLE)), 0);
    mprotect(c->buffer, MIB, PROT_NONE); // as real device memory is
    assert_null(ibv_reg_mr(c->pd, c->buffer, MIB, READABLE));
    assert_int_equal(errno, EFAULT);
}

static void assert_transition_refused(struct ibv_qp *qp, struct ibv_qp_attr attr, int mask, const char *why)
{
    assert_int_equal(ibv_modify_qp(qp, &attr, mask), EINVAL);
    assert_logged("violations", why);
}

static void a_target_must_follow_the_recipe(void **state)
{
    struct client *c = *state, without_srq = *c;
    without_srq.srq = NULL;
    assert_null(new_target(&without_srq));
    assert_logged("violations", "SRQ");

    struct ibv_qp *qp = new_target(c);
    struct ibv_qp_attr init = init_attributes(), rtr = rtr_attributes(ROUTED_GID), small_mtu = rtr, local = rtr;
    small_mtu.path_mtu = IBV_MTU_1024;
    local.ah_attr.is_global = 0;
    assert_transition_refused(qp, rtr, RTR_MASK, "RESET to INIT");
    assert_transition_refused(qp, init, INIT_MASK & ~IBV_QP_PKEY_INDEX, "exactly");
    assert_int_equal(ibv_modify_qp(qp, &init, INIT_MASK), 0);
    assert_transition_refused(qp, rtr, RTR_MASK | IBV_QP_RQ_PSN, "exactly");
    assert_transition_refused(qp, rtr_attributes(ROUTED_GID - 1), RTR_MASK, "RoCE v1");
    assert_transition_refused(qp, small_mtu, RTR_MASK, "MTU");
    assert_transition_refused(qp, local, RTR_MASK, "is_global");
    assert_int_equal(qp->qp_num, 0);
    assert_int_equal(ibv_modify_qp(qp, &rtr, RTR_MASK), 0);
    assert_int_not_equal(qp->qp_num, 0);
    assert_transition_refused(qp, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_STATE, "no further");
    assert_int_equal(ibv_destroy_qp(qp), 0);
}

static int exit_status(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static pid_t start_endless_writer(const struct client *c, const struct dc_target *token)
{
    enum { MOST_ROUNDS = 10000 };
    pid_t server = fork();
    if (server != 0)
        return server;
    int rounds = 0;
    while (rounds < MOST_ROUNDS && dc_move(token, true, c->payload, BUFFER_SIZE))
        rounds++;
    _exit(rounds == MOST_ROUNDS);
}

static void no_byte_lands_after_deregistration(void **state)
{
    struct client *c = *state;
    for (int round = 0; round < 20; round++) {
        struct ibv_mr *mr = ibv_reg_mr(c->pd, c->buffer, BUFFER_SIZE, WRITABLE);
        struct dc_target token = token_for(c, mr);
        pid_t server = start_endless_writer(c, &token);
        for (int waits = 0; waits < 100000 && !*(volatile char *)c->buffer; waits++)
            usleep(100);
        assert_int_equal(ibv_dereg_mr(mr), 0);
        assert_int_equal(madvise(c->buffer, BUFFER_SIZE, MADV_DONTNEED), 0); // the quickest way to zeros
        assert_int_equal(exit_status(server), 0);
        assert_true(c->buffer[0] == 0 && memcmp(c->buffer, c->buffer + 1, BUFFER_SIZE - 1) == 0);
        assert_logged("refusals", "key is dead");
    }
}

static void a_child_must_leave_its_parents_objects_alone(void **state)
{
    struct client *c = *state;
    struct ibv_mr *mr = ibv_reg_mr(c->pd, c->buffer, MIB, WRITABLE);
    pid_t child = fork();
    if (child == 0)
        _exit(ibv_dereg_mr(mr) == 0 || ibv_reg_mr(c->pd, c->buffer, MIB, READABLE));
    assert_int_equal(exit_status(child), 0);
    assert_logged("violations", "ibv_dereg_mr: a child must leave");
    struct dc_target token = token_for(c, mr);
    assert_true(dc_move(&token, true, c->payload, MIB));
    assert_int_equal(ibv_dereg_mr(mr), 0);
}

static void serve_as_own_client(int pipe)
{
    void *state;
    client_start(&state);
    struct client *c = state;
    struct dc_target token = token_for(c, ibv_reg_mr(c->pd, c->payload, MIB, READABLE));
    if (write(pipe, &token, sizeof token) == sizeof token)
        sleep(60);
    _exit(1);
}

static void keys_die_with_their_process(void **state)
{
    struct client *c = *state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0)
        serve_as_own_client(ends[1]);
    close(ends[1]);
    struct dc_target token;
    bool moved = read(ends[0], &token, sizeof token) == sizeof token && dc_move(&token, false, c->buffer, MIB);
    close(ends[0]);
    kill(child, SIGKILL);
    assert_true(WIFSIGNALED(exit_status(child)));
    assert_true(moved);
    assert_memory_equal(c->buffer, c->payload, MIB);
    assert_false(dc_move(&token, false, c->buffer, MIB));
    assert_int_equal(counter("live_bytes"), 0);
}

static void *churn(void *client)
{
    const struct client *c = client;
    char bytes[64];
    for (int i = 0; i < 200; i++) {
        struct ibv_mr *mr = ibv_reg_mr(c->pd, c->payload + i, sizeof bytes, READABLE);
        struct dc_target token = token_for(c, mr);
        if (!dc_move(&token, false, bytes, sizeof bytes) || ibv_dereg_mr(mr) ||
            memcmp(bytes, c->payload + i, sizeof bytes) != 0)
            return NULL;
    }
    return client;
}

static void threads_share_a_client(void **state)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, *state), 0);
    for (int i = 0; i < 4; i++) {
        void *result;
        assert_int_equal(pthread_join(threads[i], &result), 0);
        assert_non_null(result);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(bytes_move_both_ways_and_are_counted),
        CLIENT_TEST(each_field_of_a_token_is_checked),
        CLIENT_TEST(a_key_works_only_in_its_protection_domain),
        CLIENT_TEST(registration_checks_rights_and_faults_pages_in),
        CLIENT_TEST(a_target_must_follow_the_recipe),
        CLIENT_TEST(no_byte_lands_after_deregistration),
        CLIENT_TEST(a_child_must_leave_its_parents_objects_alone),
        CLIENT_TEST(keys_die_with_their_process),
        CLIENT_TEST(threads_share_a_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
