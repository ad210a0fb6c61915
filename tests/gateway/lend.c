// A client made by hand, to test the gateway without the product.
//
//   lend dc|rc put|get FILE COMMAND...
//
// Opens FILE's bytes to the server while COMMAND runs, with the token in $TOKEN. FILE then holds what the server left.
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <infiniband/mlx5dv.h>
#include <inttypes.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NEED(call) ((call) ? (void)0 : err(125, "%s", #call))
#define MAPPED_IPV4 "00000000000000000000ffff%08" PRIx32
#define DC_KEY 0xffeeddcc
#define LOOPBACK_GID 3

static struct ibv_pd *pd;
static struct ibv_cq *cq;

static struct ibv_mr *open_memory(struct ibv_context *context, void *bytes, size_t size, bool put)
{
    pd = ibv_alloc_pd(context);
    cq = ibv_create_cq(context, 16, NULL, NULL, 0);
    NEED(pd && cq);
    unsigned access = put ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    struct ibv_mr *mr = ibv_reg_mr(pd, bytes, size, access);
    NEED(mr);
    return mr;
}

static uint32_t make_dc_target(void)
{
    struct ibv_srq *srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = 1, .max_sge = 1}});
    struct ibv_qp_init_attr_ex verbs = {.qp_type = IBV_QPT_DRIVER,
                                        .comp_mask = IBV_QP_INIT_ATTR_PD,
                                        .pd = pd,
                                        .srq = srq,
                                        .send_cq = cq,
                                        .recv_cq = cq};
    struct mlx5dv_qp_init_attr mlx5 = {.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
                                       .dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCT, .dct_access_key = DC_KEY}};
    struct ibv_qp *qp = mlx5dv_create_qp(pd->context, &verbs, &mlx5);
    NEED(qp);
    struct ibv_port_attr port;
    NEED(ibv_query_port(pd->context, 1, &port) == 0);
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = port.active_mtu,
        .min_rnr_timer = 12,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = LOOPBACK_GID, .hop_limit = 4}},
    };
    NEED(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS) == 0);
    attr.qp_state = IBV_QPS_RTR;
    NEED(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER | IBV_QP_AV | IBV_QP_PATH_MTU) == 0);
    return qp->qp_num;
}

static void mint_dc(char *token, size_t room, void *bytes, size_t size, bool put)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    NEED(devices && devices[0]);
    struct ibv_context *context = ibv_open_device(devices[0]);
    NEED(context);
    ibv_free_device_list(devices);
    const struct ibv_mr *mr = open_memory(context, bytes, size, put);
    snprintf(token, room, "%016" PRIxPTR ":%08zx:%08" PRIx32 ":0000:%06" PRIx32 ":1:" MAPPED_IPV4, (uintptr_t)bytes,
             size, mr->rkey, make_dc_target(), INADDR_LOOPBACK);
}

static void *accept_all(void *channel)
{
    for (struct rdma_cm_event *event; rdma_get_cm_event(channel, &event) == 0; rdma_ack_cm_event(event)) {
        if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
            continue;
        struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}};
        NEED(rdma_create_qp(event->id, pd, &attr) == 0);
        NEED(rdma_accept(event->id, &(struct rdma_conn_param){.responder_resources = 16, .initiator_depth = 16}) == 0);
    }
    return NULL;
}

// Listens on the address that the lab's gateway has, which is the fabric's.
static void mint_rc(char *token, size_t room, void *bytes, size_t size, bool put)
{
    char host[INET_ADDRSTRLEN];
    const char *url = getenv("AWS_ENDPOINT_URL");
    struct sockaddr_in address = {.sin_family = AF_INET};
    NEED(url && sscanf(url, "%*[a-z]://%15[0-9.]", host) == 1 && inet_pton(AF_INET, host, &address.sin_addr) == 1);
    struct rdma_event_channel *channel = rdma_create_event_channel();
    struct rdma_cm_id *id;
    NEED(channel && rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
    NEED(rdma_bind_addr(id, (struct sockaddr *)&address) == 0 && rdma_listen(id, 8) == 0);
    const struct ibv_mr *mr = open_memory(id->verbs, bytes, size, put);
    pthread_t thread;
    NEED(pthread_create(&thread, NULL, accept_all, channel) == 0);
    snprintf(token, room, MAPPED_IPV4 ":%04x:%08" PRIx32 ":%016" PRIxPTR ":%016zx", ntohl(address.sin_addr.s_addr),
             ntohs(rdma_get_src_port(id)), mr->rkey, (uintptr_t)bytes, size);
}

int main(int argc, char **argv)
{
    if (argc < 5)
        errx(125, "usage: lend dc|rc put|get FILE COMMAND...");
    bool put = strcmp(argv[2], "put") == 0;
    int file = open(argv[3], (put ? O_RDONLY : O_RDWR) | O_CLOEXEC), status;
    NEED(file >= 0);
    ssize_t size = lseek(file, 0, SEEK_END);
    char token[128], *bytes = malloc(size);
    NEED(bytes && pread(file, bytes, size, 0) == size);
    (strcmp(argv[1], "rc") == 0 ? mint_rc : mint_dc)(token, sizeof token, bytes, size, put);
    setenv("TOKEN", token, true);

    pid_t child;
    NEED(posix_spawnp(&child, argv[4], NULL, NULL, argv + 4, environ) == 0 && waitpid(child, &status, 0) == child);
    NEED(put || pwrite(file, bytes, size, 0) == size);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125); // the key dies with the process
}
