// The same bytes as a range and as a URL.
#include "core/s3/response.h"
#include "core/s3/target.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("S3SHUNT_ENDPOINTS", "s3,[::1]:9", 0);
    char *string = strndup((const char *)data, size);
    struct extent range;
    if (range_parse(string, &range))
        assert(range.first < range.end);
    struct target target = {.upload = size % 2};
    const char *detail;
    if (url_split(string, &target.url)) {
        target.endpoint = endpoint_find(&target.url);
        if (target_locate(&target, NULL) && target_classify(&target, &detail) == REASON_NONE)
            assert(!memmem(target.url.path.start, target.url.path.length, "/../", 4) &&
                   (target.api == API_UPLOAD_PART) == (target.part_number > 0));
    }
    free(string);
    return 0;
}
