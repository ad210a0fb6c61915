#include "tests/softnic/verbs/verbs.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static struct ibv_device devices[MAX_DEVICES + 1];

int nic_device_count(void)
{
    long count = nic_world() ? nic_knob_number(ANY_DEVICE, "devices", 1) : 0;
    return (int)MAX(0, MIN(count, MAX_DEVICES));
}

int nic_device_index(const struct ibv_device *device)
{
    for (int i = 0; i <= SERVER_DEVICE; i++)
        if (device == &devices[i])
            return i;
    return -1;
}

static void make_shared_folder(const char *path)
{
    if (mkdir(path, 0777) == 0)
        chmod(path, 0777);
}

// One folder per node, so that processes with different knobs never write different text to one file.
static void make_sysfs_folder(struct ibv_device *device, long node)
{
    char path[PATH_MAX];
    if (snprintf(device->ibdev_path, sizeof device->ibdev_path, "%s/node%ld", nic_folder(), node) >= IBV_SYSFS_PATH_MAX)
        return;
    make_shared_folder(device->ibdev_path);
    snprintf(path, sizeof path, "%s/device", device->ibdev_path);
    make_shared_folder(path);
    snprintf(path, sizeof path, "node%ld/device/numa_node", node);
    int fd = nic_open_shared(path, O_WRONLY);
    if (fd < 0)
        return;
    dprintf(fd, "%ld\n", node);
    close(fd);
}

static struct ibv_device *device_at(int index)
{
    struct ibv_device *device = &devices[index];
    if (device->name[0])
        return device;
    device->node_type = IBV_NODE_CA;
    device->transport_type = IBV_TRANSPORT_IB;
    snprintf(device->name, sizeof device->name, "mlx5_%d", index);
    snprintf(device->dev_name, sizeof device->dev_name, "uverbs%d", index);
    if (index != SERVER_DEVICE) {
        make_sysfs_folder(device, nic_knob_number(index, "numa", -1));
        nic_world()->device_seen[index] = true;
    }
    return device;
}

struct ibv_device **ibv_get_device_list(int *count)
{
    CALL;
    int found = call.error ? 0 : nic_device_count();
    struct ibv_device **list = call.error ? NULL : calloc((size_t)found + 1, sizeof(struct ibv_device *));
    nic_need(&call, list, ENOMEM);
    for (int i = 0; list && i < found; i++)
        list[i] = device_at(i);
    if (count)
        *count = list ? found : 0;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
    return htobe64(0x0200000000000001 + (uint64_t)nic_device_index(device));
}

struct ibv_context *nic_open(struct call *call, int device)
{
    struct ibv_context *context = nic_new(call, KIND_CONTEXT, sizeof *context);
    if (!context)
        return NULL;
    *context = (struct ibv_context){
        .device = device_at(device),
        .ops = {.poll_cq = nic_poll_cq, .req_notify_cq = nic_req_notify_cq, .post_send = nic_post_send},
        .cmd_fd = -1,
        .async_fd = eventfd(0, EFD_CLOEXEC), // the lowest free number, as in rdma-core
        .num_comp_vectors = 1,
    };
    if (!nic_need(call, context->async_fd >= 0, errno)) {
        nic_delete(context);
        return NULL;
    }
    nic_world()->opens += device != SERVER_DEVICE;
    return context;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    CALL;
    int index = nic_device_index(device);
    return nic_rule(&call, index >= 0, "the device is not from ibv_get_device_list") ? nic_open(&call, index) : NULL;
}

int ibv_close_device(struct ibv_context *context)
{
    CALL;
    if (!nic_may_destroy(&call, context, KIND_CONTEXT))
        return -1;
    close(context->async_fd);
    nic_delete(context);
    return 0;
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
    enum { MELLANOX = 0x02c9, CONNECTX_6 = 4123, OTHER_VENDOR = 0xffffff };
    CALL;
    if (!nic_owns(&call, context, KIND_CONTEXT))
        return call.error;
    bool mlx5 = !nic_knob_is(nic_device_index(context->device), "dc", "off");
    *attr = (struct ibv_device_attr){
        .fw_ver = "softnic",
        .node_guid = ibv_get_device_guid(context->device),
        .max_mr_size = UINT64_MAX,
        .page_size_cap = ~(uint64_t)4095,
        .vendor_id = mlx5 ? MELLANOX : OTHER_VENDOR,
        .vendor_part_id = mlx5 ? CONNECTX_6 : 0,
        .max_qp = SLOTS,
        .max_qp_wr = MAX_QUEUE,
        .max_sge = MAX_SGE,
        .max_cq = SLOTS,
        .max_cqe = MAX_QUEUE,
        .max_mr = SLOTS,
        .max_pd = SLOTS,
        .max_qp_rd_atom = MAX_RD_ATOMIC,
        .max_qp_init_rd_atom = MAX_RD_ATOMIC,
        .max_srq = SLOTS,
        .max_srq_wr = MAX_QUEUE,
        .max_srq_sge = MAX_SGE,
        .phys_port_cnt = 1,
    };
    return 0;
}

bool nic_is_fork_safe(void)
{
    return getenv("RDMAV_FORK_SAFE") || getenv("IBV_FORK_SAFE");
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return nic_is_fork_safe() ? IBV_FORK_ENABLED : IBV_FORK_UNNEEDED;
}
