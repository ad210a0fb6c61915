// A DC client made by the recipe, for the checks of softnic itself.
#pragma once

#include "tests/softnic/initiator.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <infiniband/mlx5dv.h>

#define DC_KEY 0xffeeddcc
enum { MIB = 1 << 20, BUFFER_SIZE = 4 * MIB, ROUTED_GID = 3 };
enum { READABLE = IBV_ACCESS_REMOTE_READ, WRITABLE = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE };
enum { INIT_MASK = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS };
enum { RTR_MASK = IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU };

struct client {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_srq *srq;
    struct ibv_qp *qp;
    int gid_index;
    char *buffer;  // zeros
    char *payload; // the server's side: no zeros
};

// cmocka fixtures. The client is on the first device; a test must account for each violation that it causes.
int client_start(void **state);
int client_stop(void **state);
#define CLIENT_TEST(test) cmocka_unit_test_setup_teardown(test, client_start, client_stop)

struct ibv_qp *new_target(const struct client *client);
struct ibv_qp_attr init_attributes(void);
struct ibv_qp_attr rtr_attributes(int gid_index);
void replace_target(struct client *client, int gid_index);
struct dc_target token_for(const struct client *client, const struct ibv_mr *mr);

// A NULL value removes the knob.
void set_knob(const char *name, const char *value);
// Asserts that a log holds `text`, and empties it.
void assert_logged(const char *log, const char *text);
// What `softnic-stat ARGUMENTS` prints.
long counter(const char *arguments);
