#include "tests/softnic/checks/dc_client.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *path_of(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("SOFTNIC_DIR"), name);
    return path;
}

void set_knob(const char *name, const char *value)
{
    unlink(path_of(name));
    if (!value)
        return;
    FILE *file = fopen(path_of(name), "w");
    assert_non_null(file);
    fprintf(file, "%s\n", value);
    fclose(file);
}

void assert_logged(const char *log, const char *text)
{
    char contents[4096] = "";
    FILE *file = fopen(path_of(log), "r");
    if (file) {
        contents[fread(contents, 1, sizeof contents - 1, file)] = '\0';
        fclose(file);
        unlink(path_of(log));
    }
    if (!strstr(contents, text))
        fail_msg("%s lacks \"%s\": %s", log, text, contents);
}

long counter(const char *arguments)
{
    char text[128];
    snprintf(text, sizeof text, "softnic-stat %s", arguments);
    FILE *output = popen(text, "r"); // NOLINT(cert-env33-c): the checks' own words
    assert_non_null(output);
    assert_non_null(fgets(text, sizeof text, output));
    assert_int_equal(pclose(output), 0);
    return strtol(text, NULL, 10);
}

struct ibv_qp *new_target(const struct client *client)
{
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_DRIVER,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = client->pd,
        .srq = client->srq,
        .send_cq = client->cq,
        .recv_cq = client->cq,
    };
    struct mlx5dv_qp_init_attr mlx5 = {
        .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
        .dc_init_attr = {.dc_type = MLX5DV_DCTYPE_DCT, .dct_access_key = DC_KEY},
    };
    return mlx5dv_create_qp(client->context, &attr, &mlx5);
}

struct ibv_qp_attr init_attributes(void)
{
    return (struct ibv_qp_attr){
        .qp_state = IBV_QPS_INIT,
        .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE,
    };
}

struct ibv_qp_attr rtr_attributes(int gid_index)
{
    return (struct ibv_qp_attr){
        .qp_state = IBV_QPS_RTR,
        .path_mtu = IBV_MTU_4096,
        .min_rnr_timer = 12,
        .ah_attr = {.is_global = 1, .port_num = 1, .grh = {.sgid_index = (uint8_t)gid_index, .hop_limit = 4}},
    };
}

void replace_target(struct client *client, int gid_index)
{
    if (client->qp)
        assert_int_equal(ibv_destroy_qp(client->qp), 0);
    client->qp = new_target(client);
    client->gid_index = gid_index;
    struct ibv_qp_attr init = init_attributes(), rtr = rtr_attributes(gid_index);
    assert_int_equal(ibv_modify_qp(client->qp, &init, INIT_MASK), 0);
    assert_int_equal(ibv_modify_qp(client->qp, &rtr, RTR_MASK), 0);
}

struct dc_target token_for(const struct client *client, const struct ibv_mr *mr)
{
    struct ibv_port_attr port;
    struct ibv_gid_entry entry;
    assert_non_null(mr);
    assert_int_equal(ibv_query_port(client->context, 1, &port), 0);
    assert_int_equal(ibv_query_gid_ex(client->context, 1, client->gid_index, &entry, 0), 0);
    struct dc_target token = {
        .lid = port.lid,
        .dctn = client->qp->qp_num,
        .dc_key = DC_KEY,
        .rkey = mr->rkey,
        .address = (uintptr_t)mr->addr,
    };
    memcpy(token.gid, &entry.gid, sizeof token.gid);
    return token;
}

int client_start(void **state)
{
    static struct client client;
    client = (struct client){0};
    struct ibv_device **devices = ibv_get_device_list(NULL);
    client.context = ibv_open_device(devices[0]);
    ibv_free_device_list(devices);
    client.pd = ibv_alloc_pd(client.context);
    client.cq = ibv_create_cq(client.context, 1, NULL, NULL, 0);
    client.srq = ibv_create_srq(client.pd, &(struct ibv_srq_init_attr){.attr = {.max_wr = 1, .max_sge = 1}});
    replace_target(&client, ROUTED_GID);
    client.buffer = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    client.payload = malloc(BUFFER_SIZE);
    for (int i = 0; client.payload && i < BUFFER_SIZE; i++)
        client.payload[i] = (char)(1 + i % 251);
    unlink(path_of("refusals"));
    *state = &client;
    return client.buffer == MAP_FAILED || !client.payload;
}

int client_stop(void **state)
{
    struct client *client = *state;
    munmap(client->buffer, BUFFER_SIZE);
    free(client->payload);
    return ibv_destroy_qp(client->qp) || ibv_destroy_srq(client->srq) || ibv_destroy_cq(client->cq) ||
           ibv_dealloc_pd(client->pd) || ibv_close_device(client->context) || unlink(path_of("violations")) == 0;
}
