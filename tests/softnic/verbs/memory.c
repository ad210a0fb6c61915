// Protection domains and memory regions.
#include "tests/softnic/verbs/verbs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct mr {
    struct ibv_mr public;
    struct region region;
    void *mapping; // of a dma-buf
    size_t mapping_length;
};

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    CALL;
    struct ibv_pd *pd = nic_owns(&call, context, KIND_CONTEXT) ? nic_new(&call, KIND_PD, sizeof *pd) : NULL;
    if (pd) {
        *pd = (struct ibv_pd){.context = context, .handle = ++nic_world()->serials_issued};
        nic_depend(pd, context);
    }
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    CALL;
    if (nic_may_destroy(&call, pd, KIND_PD))
        nic_delete(pd);
    return call.error;
}

static uint64_t page_offset(uint64_t address)
{
    return address % (uint64_t)getpagesize();
}

static uint64_t whole_pages(uint64_t address, uint64_t length)
{
    uint64_t span = page_offset(address) + length;
    return span + page_offset(-span);
}

static bool advise(void *address, size_t length, int advice)
{
    uintptr_t start = (uintptr_t)address;
    return madvise((char *)address - page_offset(start), whole_pages(start, length), advice) == 0;
}

// As pinning would: this fails for what is not mapped, and for writing to what is read-only.
static bool fault_in(void *address, size_t length, unsigned access)
{
    return advise(address, length, access & IBV_ACCESS_LOCAL_WRITE ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

static void *peer_memory(void *address, size_t length)
{
    if (!nic_world() || nic_knob_is(ANY_DEVICE, "peermem", "off"))
        return NULL;
    void *cuda = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    if (!cuda)
        return NULL;
    void *(*alias_of)(void *, size_t) = (void *(*)(void *, size_t))dlsym(cuda, "softnic_peer_memory");
    void *alias = alias_of ? alias_of(address, length) : NULL;
    dlclose(cuda);
    return alias;
}

static bool check_region(struct call *call, const struct ibv_pd *pd, const struct region *region)
{
    const unsigned known = IBV_ACCESS_LOCAL_WRITE | REMOTE_RIGHTS | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;
    unsigned access = region->access;
    return nic_owns(call, pd, KIND_PD) && nic_rule(call, region->length > 0, "the length is zero") &&
           nic_rule(call, region->iova + region->length > region->iova, "the range wraps around") &&
           nic_rule(call, !(access & ~known), "an access flag that a payload does not need") &&
           nic_rule(call, (access & REMOTE_RIGHTS) != REMOTE_RIGHTS, "a region must not have both remote rights") &&
           nic_rule(call, !(access & IBV_ACCESS_REMOTE_WRITE) || access & IBV_ACCESS_LOCAL_WRITE,
                    "remote write needs local write");
}

static uint64_t memlock_limit(void)
{
    struct rlimit limit;
    if (nic_knob_is(ANY_DEVICE, "memlock", "rlimit"))
        return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 ? limit.rlim_cur : 0;
    return (uint64_t)nic_knob_number(ANY_DEVICE, "memlock", -1);
}

// As in the kernel, a page counts once for each region that touches it, and device memory does not count.
static bool within_memlock(const struct region *region)
{
    if (region->gpu || region->device == SERVER_DEVICE)
        return true;
    uint64_t locked = whole_pages(region->address, region->length);
    for (struct mr *mr = NULL; (mr = nic_next(mr, KIND_MR));)
        if (!mr->region.gpu && mr->region.device != SERVER_DEVICE)
            locked += whole_pages(mr->region.address, mr->region.length);
    return locked <= memlock_limit();
}

static void raise_peak(_Atomic uint64_t *peak, int device)
{
    uint64_t live = 0;
    for (struct mr *mr = NULL; (mr = nic_next(mr, KIND_MR));)
        if (device == ANY_DEVICE ? mr->region.device != SERVER_DEVICE : mr->region.device == device)
            live += mr->region.length;
    uint64_t seen = *peak;
    while (seen < live && !atomic_compare_exchange_weak(peak, &seen, live))
        continue;
}

static bool hides_from_children(const struct mr *mr)
{
    return !mr->region.gpu && mr->region.device != SERVER_DEVICE && nic_is_fork_safe();
}

static void count_attempt(struct call *call, const struct ibv_pd *pd)
{
    struct call unfailed = {.name = call->name};
    if (!nic_is_server() && nic_owns(call->error ? &unfailed : call, pd, KIND_PD))
        nic_world()->devices[nic_device_index(pd->context->device)].registration_attempts++;
}

static struct mr *add_region(struct call *call, struct ibv_pd *pd, void *address, struct region region)
{
    region.pd = pd->handle;
    region.device = (uint8_t)nic_device_index(pd->context->device);
    struct knob knob;
    region.cut_off = nic_knob_variable(region.device, "gpudirect", &knob) && strcasecmp(knob.text, "off") == 0;
    struct mr *mr = nic_need(call, within_memlock(&region), ENOMEM) ? nic_new(call, KIND_MR, sizeof *mr) : NULL;
    if (!mr)
        return NULL;
    struct world *world = nic_world();
    bool local_only = region.device == SERVER_DEVICE;
    uint32_t key = local_only ? ++world->serials_issued
                              : nic_publish(&world->regions, nic_owner(), &(struct slot){.region = region});
    if (!nic_need(call, key, ENOMEM)) {
        nic_delete(mr);
        return NULL;
    }
    mr->public = (struct ibv_mr){
        .context = pd->context, .pd = pd, .addr = address, .length = region.length, .lkey = key, .rkey = key};
    mr->region = region;
    nic_depend(mr, pd);
    if (!local_only) {
        world->devices[region.device].registrations++;
        raise_peak(&world->devices[region.device].peak_bytes, region.device);
        raise_peak(&world->peak_bytes, ANY_DEVICE);
    }
    return mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, unsigned access)
{
    // Before the lock is taken: one is slow, and the other calls another library.
    bool host = fault_in(address, length, access);
    void *bytes = host ? address : peer_memory(address, length);

    CALL_NAMED("ibv_reg_mr");
    count_attempt(&call, pd);
    struct region region = {
        .iova = iova, .length = length, .address = (uintptr_t)bytes, .access = access, .gpu = !host};
    if (!check_region(&call, pd, &region) || !nic_need(&call, bytes, EFAULT) ||
        !nic_rule(&call, page_offset(iova) == page_offset((uintptr_t)address), "iova and address differ within a page"))
        return NULL;
    struct mr *mr = add_region(&call, pd, address, region);
    if (mr && hides_from_children(mr))
        advise(address, length, MADV_DONTFORK);
    return (struct ibv_mr *)mr;
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *address, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, address, length, (uintptr_t)address, (unsigned)access);
}

struct ibv_mr *(ibv_reg_mr_iova)(struct ibv_pd *pd, void *address, size_t length, uint64_t iova, int access)
{
    return ibv_reg_mr_iova2(pd, address, length, iova, (unsigned)access);
}

static bool check_dmabuf(struct call *call, int fd, uint64_t offset, const struct region *region)
{
    struct stat status = {0};
    return nic_need(call, !nic_knob_is(ANY_DEVICE, "dmabuf", "off"), EOPNOTSUPP) &&
           nic_rule(call, fstat(fd, &status) == 0, "the descriptor is not open") &&
           nic_need(call, fcntl(fd, F_GET_SEALS) >= 0, EOPNOTSUPP) && // only a memfd has seals
           nic_rule(call, page_offset(region->iova) == page_offset(offset), "iova and offset differ within a page") &&
           nic_rule(call, offset <= (uint64_t)status.st_size && region->length <= (uint64_t)status.st_size - offset,
                    "the range is outside the dma-buf");
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access)
{
    CALL;
    count_attempt(&call, pd);
    struct region region = {.iova = iova, .length = length, .access = (unsigned)access, .gpu = true};
    if (!check_region(&call, pd, &region) || !check_dmabuf(&call, fd, offset, &region))
        return NULL;
    size_t span = whole_pages(offset, length);
    int protection = access & IBV_ACCESS_LOCAL_WRITE ? PROT_READ | PROT_WRITE : PROT_READ;
    void *mapping = mmap(NULL, span, protection, MAP_SHARED, fd, (off_t)(offset - page_offset(offset)));
    if (!nic_need(&call, mapping != MAP_FAILED, errno))
        return NULL;
    region.address = (uintptr_t)mapping + page_offset(offset);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): rdma-core reports the offset as the address
    struct mr *mr = add_region(&call, pd, (void *)(uintptr_t)offset, region);
    if (!mr) {
        munmap(mapping, span);
        return NULL;
    }
    mr->mapping = mapping;
    mr->mapping_length = span;
    return &mr->public;
}

static void show_to_children(const struct mr *ending)
{
    advise(ending->public.addr, ending->public.length, MADV_DOFORK);
    for (struct mr *mr = NULL; (mr = nic_next(mr, KIND_MR));)
        if (mr != ending && hides_from_children(mr))
            advise(mr->public.addr, mr->public.length, MADV_DONTFORK);
}

int ibv_dereg_mr(struct ibv_mr *public)
{
    CALL;
    if (!nic_may_destroy(&call, public, KIND_MR))
        return call.error;
    struct mr *mr = (struct mr *)public;
    if (mr->region.device != SERVER_DEVICE) {
        nic_revoke(&nic_world()->regions, public->rkey);
        nic_world()->devices[mr->region.device].deregistrations++;
    }
    if (hides_from_children(mr))
        show_to_children(mr);
    if (mr->mapping)
        munmap(mr->mapping, mr->mapping_length);
    nic_delete(mr);
    return 0;
}

bool nic_covers(const struct ibv_pd *pd, const struct ibv_sge *piece, bool write)
{
    for (struct mr *mr = NULL; (mr = nic_next(mr, KIND_MR));) {
        const struct region *region = &mr->region;
        if (mr->public.lkey == piece->lkey && mr->public.pd == pd)
            return region->iova == region->address && piece->addr >= region->iova &&
                   piece->addr + piece->length <= region->iova + region->length &&
                   (!write || region->access & IBV_ACCESS_LOCAL_WRITE);
    }
    return false;
}
