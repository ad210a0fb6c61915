// Each of softnic's knobs does what README.md says.
#include "tests/softnic/checks/dc_client.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bool carries(const struct client *c)
{
    struct ibv_mr *mr = ibv_reg_mr(c->pd, c->buffer, MIB, WRITABLE);
    struct dc_target token = token_for(c, mr);
    bool moved = dc_move(&token, true, c->payload, MIB);
    assert_int_equal(ibv_dereg_mr(mr), 0);
    return moved;
}

static void devices_differ(void **state)
{
    (void)state;
    setenv("SOFTNIC_DEVICES", "5", 1);
    set_knob("devices", "2");
    set_knob("mlx5_1.numa", "3");
    setenv("SOFTNIC_MLX5_1_DC", "off", 1);
    int count;
    struct ibv_device **devices = ibv_get_device_list(&count);
    assert_int_equal(count, 2);
    assert_true(mlx5dv_is_supported(devices[0]));
    assert_false(mlx5dv_is_supported(devices[1]));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/device/numa_node", devices[1]->ibdev_path);
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_int_equal(fgetc(file), '3');
    fclose(file);
    ibv_free_device_list(devices);
}

static void gid_tables_have_holes_and_change(void **state)
{
    struct client *c = *state;
    assert_true(carries(c));
    set_knob("gids", "! - ! ! fe80::1/v1 fe80::1 127.0.0.1/v1 127.0.0.1 fd00::1");
    struct ibv_gid_entry entries[8];
    assert_int_equal(ibv_query_gid_ex(c->context, 1, 0, entries, 0), EINVAL);
    assert_int_equal(ibv_query_gid_ex(c->context, 1, 1, entries, 0), ENODATA);
    assert_int_equal(ibv_query_gid_table(c->context, entries, 4, 0), -EINVAL);
    assert_int_equal(ibv_query_gid_table(c->context, entries, 8, 0), 5);
    assert_int_equal(entries[2].gid_index, 6);
    assert_int_equal(entries[2].gid_type, IBV_GID_TYPE_ROCE_V1);

    c->gid_index = 7; // the same address, but the target was made with the old index
    assert_false(carries(c));
    assert_logged("refusals", "GID entry has changed");
    replace_target(c, 5);
    assert_false(carries(c));
    assert_logged("refusals", "link-local");
    for (int index = 7; index <= 8; index++) {
        replace_target(c, index);
        assert_true(carries(c));
    }
    set_knob("gids", NULL);
}

static void paths_break_and_mend(void **state)
{
    struct client *c = *state;
    struct ibv_port_attr port;
    set_knob("port", "down");
    assert_int_equal(ibv_query_port(c->context, 1, &port), 0);
    assert_int_equal(port.state, IBV_PORT_DOWN);
    assert_false(carries(c));
    set_knob("port", NULL);
    assert_true(carries(c));

    setenv("SOFTNIC_REACHABLE", "off", 1);
    replace_target(c, ROUTED_GID);
    unsetenv("SOFTNIC_REACHABLE"); // the server has no such variable
    assert_false(carries(c));
    set_knob("mlx5_0.reachable", "on");
    assert_true(carries(c));
    set_knob("mlx5_0.reachable", NULL);
}

static void infiniband_settings_can_be_read_back(void **state)
{
    struct client *c = *state;
    set_knob("link", "infiniband");
    set_knob("pkeys", "0xffff, 0x8001");
    replace_target(c, 0);
    assert_true(carries(c));

    struct ibv_qp *qp = new_target(c);
    struct ibv_qp_attr init = init_attributes(), rtr = rtr_attributes(0);
    init.pkey_index = (uint16_t)ibv_get_pkey_index(c->context, 1, htobe16(0x8001));
    rtr.ah_attr.sl = 5;
    rtr.ah_attr.grh.traffic_class = 96;
    assert_int_equal(ibv_modify_qp(qp, &init, INIT_MASK), 0);
    assert_int_equal(ibv_modify_qp(qp, &rtr, RTR_MASK), 0);
    assert_int_equal(ibv_destroy_qp(qp), 0);
    assert_int_equal(counter("pkey_index mlx5_0"), 1);
    assert_int_equal(counter("service_level mlx5_0"), 5);
    assert_int_equal(counter("traffic_class mlx5_0"), 96);
    set_knob("link", NULL);
}

static void memlock_counts_each_regions_pages(void **state)
{
    struct client *c = *state;
    set_knob("memlock", "1048576");
    assert_null(ibv_reg_mr(c->pd, c->buffer + 1, MIB, READABLE));
    assert_int_equal(errno, ENOMEM);
    struct ibv_mr *mr = ibv_reg_mr(c->pd, c->buffer, MIB, READABLE);
    assert_null(ibv_reg_mr(c->pd, c->buffer, 1, READABLE));
    assert_int_equal(ibv_dereg_mr(mr), 0);

    set_knob("memlock", "rlimit");
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, 65536}), 0);
    assert_null(ibv_reg_mr(c->pd, c->buffer, 65537, READABLE));
    assert_int_equal(ibv_dereg_mr(ibv_reg_mr(c->pd, c->buffer, 65536, READABLE)), 0);
    set_knob("memlock", NULL);
}

static void chosen_calls_fail(void **state)
{
    struct client *c = *state;
    struct ibv_device_attr attr;
    char list[64];
    snprintf(list, sizeof list, "ibv_reg_mr ibv_query_device:1 %ld", counter("calls") + 3);
    set_knob("fail", list);
    assert_int_equal(ibv_query_device(c->context, &attr), EIO);
    assert_int_equal(ibv_query_device(c->context, &attr), 0);
    assert_int_equal(ibv_query_device(c->context, &attr), EIO);
    assert_int_equal(ibv_query_device(c->context, &attr), 0);
    assert_null(ibv_reg_mr(c->pd, c->buffer, 1, READABLE));
    assert_int_equal(errno, EIO);
    set_knob("fail", NULL);
    assert_int_equal(counter("injected_failures"), 3);
}

static void a_memfd_serves_as_a_dmabuf(void **state)
{
    enum { OFFSET = 8192 + 5, IOVA = 0x70000005 };
    struct client *c = *state;
    int fd = memfd_create("device", MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, BUFFER_SIZE), 0);
    assert_null(ibv_reg_dmabuf_mr(c->pd, OFFSET, MIB, IOVA + 1, fd, WRITABLE));
    assert_logged("violations", "within a page");
    assert_null(ibv_reg_dmabuf_mr(c->pd, OFFSET, BUFFER_SIZE, IOVA, fd, WRITABLE));
    assert_logged("violations", "outside");

    struct ibv_mr *mr = ibv_reg_dmabuf_mr(c->pd, OFFSET, MIB, IOVA, fd, WRITABLE);
    struct dc_target token = token_for(c, mr);
    token.address = IOVA;
    assert_true(dc_move(&token, true, c->payload, MIB));
    assert_int_equal(pread(fd, c->buffer, MIB, OFFSET), MIB);
    assert_memory_equal(c->buffer, c->payload, MIB);
    assert_int_equal(counter("gpu_bytes"), MIB);

    set_knob("gpudirect", "off");
    assert_false(dc_move(&token, true, c->payload, MIB));
    assert_true(carries(c));
    assert_int_equal(ibv_dereg_mr(mr), 0);
    set_knob("dmabuf", "off");
    assert_null(ibv_reg_dmabuf_mr(c->pd, OFFSET, MIB, IOVA, fd, WRITABLE));
    assert_int_equal(errno, EOPNOTSUPP);
    close(fd);
}

static bool child_has(void *page)
{
    unsigned char resident;
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(mincore(page, 1, &resident) != 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status == 0;
}

static void fork_safety_hides_whole_pages(void **state)
{
    struct client *c = *state;
    assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
    setenv("RDMAV_FORK_SAFE", "1", 1);
    assert_int_equal(ibv_is_fork_initialized(), IBV_FORK_ENABLED);
    struct ibv_mr *mr = ibv_reg_mr(c->pd, c->buffer + 100, 1, READABLE);
    assert_false(child_has(c->buffer));
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_true(child_has(c->buffer));
    unsetenv("RDMAV_FORK_SAFE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(devices_differ),
        CLIENT_TEST(gid_tables_have_holes_and_change),
        CLIENT_TEST(paths_break_and_mend),
        CLIENT_TEST(infiniband_settings_can_be_read_back),
        CLIENT_TEST(memlock_counts_each_regions_pages),
        CLIENT_TEST(chosen_calls_fail),
        CLIENT_TEST(a_memfd_serves_as_a_dmabuf),
        CLIENT_TEST(fork_safety_hides_whole_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
