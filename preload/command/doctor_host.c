#include <dlfcn.h>
#include <link.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/base/process.h"
#include "core/fabric/fabric.h"
#include "preload/command/doctor.h"
#include "preload/command/findings.h"
#include "preload/command/launch.h"
#include "preload/command/output.h"
#include "shims/cuda.h"

#define RAISE_MEMLOCK \
    "Raise the hard limit: ulimit -l, --ulimit memlock=-1 for a container, LimitMEMLOCK=infinity for systemd."

static void check_libraries(void)
{
    static const struct {
        const char *soname, *older, *without, *remedy;
        enum grade grade;
    } libraries[] = {
        {"libibverbs.so.1", NULL, "there is no RDMA", "Install libibverbs1 and ibverbs-providers.", GRADE_FAILURE},
        {"libmlx5.so.1", NULL, "only the rc dialect works", "Install ibverbs-providers.", GRADE_WARNING},
        {"librdmacm.so.1", NULL, "the rc dialect does not work", "Install librdmacm1.", GRADE_WARNING},
        {"libcrypto.so.3", "libcrypto.so.1.1", "a program that signs its own requests must bring one",
         "Install OpenSSL.", GRADE_WARNING},
    };
    const char *own = library_find();
    if (own)
        finding(GRADE_OK, "library", NULL, "%s", own);
    else
        finding(GRADE_FAILURE, "library", "Install s3shunt again.", LIBRARY_NAME " is not beside this command");
    for (size_t index = 0; index < COUNT(libraries); index++) {
        void *handle = dlopen(libraries[index].soname, RTLD_LAZY);
        OWNED char *error = format_new("%s", handle ? "" : dlerror());
        if (!handle && libraries[index].older)
            handle = dlopen(libraries[index].older, RTLD_LAZY);
        struct link_map *map;
        if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0)
            finding(GRADE_OK, "library", NULL, "%s", map->l_name);
        else
            finding(libraries[index].grade, "library", libraries[index].remedy, "%s, so %s", error,
                    libraries[index].without);
    }
}

static void describe_port(const struct port_description *port)
{
    if (!port->port) {
        finding(GRADE_WARNING, "device", reason_text(REASON_NO_DEVICE)->remedy, "%s: %s", port->device, port->unusable);
    } else if (port->unusable) {
        finding(GRADE_NOTE, "device", NULL, "%s:%d (%s, %s) is not used: %s", port->device, port->port, port->state,
                port->link_layer, port->unusable);
    } else {
        const char *carries = !port->dc ? "RC only, no DC" : port->rc ? "DC and RC" : "DC only";
        finding(GRADE_OK, "device", NULL, "%s:%d %s, %s, MTU %d, GID %d (%s, %s), %s", port->device, port->port,
                port->state, port->link_layer, port->mtu, port->gid_index, port->gid_type, port->gid, carries);
    }
}

static void check_devices(void)
{
    struct port_description ports[2 * MAX_DEVICES];
    size_t count = fabric_describe(NULL, ports, COUNT(ports));
    int mtu = 0;
    bool mtus_differ = false;
    for (const struct port_description *port = ports; port < ports + count; port++) {
        describe_port(port);
        if (!port->unusable) {
            mtus_differ |= mtu && mtu != port->mtu;
            mtu = port->mtu;
        }
    }
    if (mtus_differ)
        finding(GRADE_WARNING, "device", "Give them the server's MTU, or leave some out with S3SHUNT_DEVICES.",
                "the ports differ in MTU, which DC does not negotiate");
    if (!mtu && fabric_open() == REASON_NO_VERBS)
        finding_reason(REASON_NO_VERBS, "device", NULL, "no RDMA device can be seen without the rdma-core libraries");
    else if (!mtu)
        finding_reason(REASON_NO_DEVICE, "device",
                       "Load the driver and bring a port up (rdma link), give a container /dev/infiniband, install "
                       "ibverbs-providers, and check S3SHUNT_DEVICES.",
                       "there is no active RDMA device");
}

// Only the first user namespace's capability counts, and that namespace has a fixed number.
static bool may_lock_any_amount(void)
{
    const ino_t first_user_namespace = 0xeffffffd;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    struct stat namespace;
    return syscall(SYS_capget, &header, sets) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) &&
           stat("/proc/self/ns/user", &namespace) == 0 && namespace.st_ino == first_user_namespace;
}

static void check_memlock(const struct settings *settings)
{
    struct rlimit before = {0}, limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &before);
    memlock_raise();
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur == RLIM_INFINITY)
        finding(GRADE_OK, "memlock", NULL, "unlimited");
    else if (limit.rlim_cur >= settings->memory)
        finding(GRADE_OK, "memlock", NULL, "%s", size_text(limit.rlim_cur).text);
    else if (may_lock_any_amount())
        finding(GRADE_NOTE, "memlock", RAISE_MEMLOCK,
                "the limit of %s does not bind this process, which has CAP_IPC_LOCK, but it would bind one without",
                size_text(limit.rlim_cur).text);
    else if (limit.rlim_cur < MIB)
        finding_reason(REASON_MEMLOCK, "memlock", RAISE_MEMLOCK, "the locked-memory limit is only %s",
                       size_text(limit.rlim_cur).text);
    else
        finding(GRADE_WARNING, "memlock", RAISE_MEMLOCK,
                "the locked-memory limit of %s is below S3SHUNT_MEMORY, so large bodies may stay on HTTP",
                size_text(limit.rlim_cur).text);
    if (before.rlim_cur < limit.rlim_cur && before.rlim_cur < settings->memory)
        finding(GRADE_NOTE, "memlock", NULL, "s3shunt run raises it from %s; a bare LD_PRELOAD does not",
                size_text(before.rlim_cur).text);
}

static void check_huge_pages(void)
{
    char modes[80] = "";
    FILE *file = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "re");
    bool on = file && fgets(modes, sizeof modes, file) && !strstr(modes, "[never]");
    if (file)
        fclose(file);
    if (on)
        finding(GRADE_OK, "huge pages", NULL, "transparent huge pages are on");
    else
        finding(GRADE_WARNING, "huge pages", "Write madvise to /sys/kernel/mm/transparent_hugepage/enabled.",
                "transparent huge pages are off, so new buffers cost more CPU");
}

// Only a program that names GPU memory through s3shunt.h needs any of this, and staging always works.
static void check_gpu(void)
{
    const struct cuda *cuda = cuda_load();
    bool peer_memory = access("/sys/module/nvidia_peermem", F_OK) == 0;
    if (!cuda)
        finding(GRADE_NOTE, "GPU", NULL, "there is no CUDA driver, which only buffers in GPU memory need");
    else if (peer_memory)
        finding(GRADE_OK, "GPU", NULL, "the CUDA driver and nvidia_peermem are there for GPUDirect");
    else if (cuda->cuMemGetHandleForAddressRange)
        finding(GRADE_NOTE, "GPU", NULL,
                "nvidia_peermem is not loaded, so GPUDirect needs dma-buf from NVIDIA's open kernel modules");
    else
        finding(GRADE_WARNING, "GPU", "Load nvidia_peermem, or update the driver.",
                "the CUDA driver has no way to GPUDirect, so GPU buffers are staged through host memory");
}

void check_host(const struct settings *settings)
{
    check_libraries();
    check_memlock(settings);
    check_devices();
    check_huge_pages();
    check_gpu();
}
