#include "tests/softnic/initiator.h"
#include "tests/softnic/wire/wire.h"

#include <string.h>

bool dc_move(const struct dc_target *target, bool write, void *local, size_t length)
{
    struct request request = {
        .kind = TARGET_DC,
        .qp_number = target->dctn,
        .lid = target->lid,
        .dc_key = target->dc_key,
        .rkey = target->rkey,
        .address = target->address,
        .write = write,
        .local = local,
        .length = length,
    };
    memcpy(&request.gid, target->gid, sizeof request.gid);
    return nic_move(&request);
}
