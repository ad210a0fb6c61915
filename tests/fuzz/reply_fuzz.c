// A response's head, as every dialect judges it; its headers also stand in for those of an upload.
#include "core/s3/dialect.h"
#include "core/transfer/body.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text head = {0};
    struct response response = {0};
    struct extent extent;
    text_append(&head, data, size);
    if (response_parse(&response, &head)) {
        for (enum dialect_id id = DIALECT_CUOBJ; id < DIALECT_COUNT; id++) {
            const struct dialect *dialect = dialect_get(id);
            if (dialect_judge(dialect, &response, 256) == VERDICT_CONFIRMED)
                assert(response_succeeded(&response) && headers_get(&response.headers, dialect->reply_header));
        }
        if (response_extent(&response, &extent))
            assert(extent.first <= extent.end && extent.end <= extent.size);
        response_set_status(&response, 500, "Internal Server Error");
        struct body body;
        const char *detail;
        body_describe(&response.headers, &body, &detail);
    }
    response_free(&response);
    text_free(&head);
    return 0;
}
