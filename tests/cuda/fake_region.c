#include "tests/cuda/fake_region.h"

#include <stdlib.h>
#include <unistd.h>

struct fake_fabric fake_fabric;

enum reason region_wrap(void *data, size_t size, int dmabuf, uint64_t dmabuf_offset, const struct grant *grant,
                        struct region **region)
{
    fake_fabric.attempts++;
    enum reason answer = dmabuf < 0 ? fake_fabric.address_answer : fake_fabric.dmabuf_answer;
    if (answer != REASON_NONE || !(*region = malloc(sizeof **region))) {
        if (dmabuf >= 0)
            close(dmabuf);
        return answer != REASON_NONE ? answer : REASON_MEMORY;
    }
    **region = (struct region){data, size, dmabuf, dmabuf_offset, *grant};
    fake_fabric.wraps++;
    fake_fabric.live++;
    return REASON_NONE;
}

void region_unwrap(struct region *region)
{
    if (region->dmabuf >= 0)
        close(region->dmabuf);
    fake_fabric.live--;
    free(region);
}
