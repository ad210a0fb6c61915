// The input is a credentials file. Every key that comes out must be within its limits and lie in the file.
#include "core/auth/credentials_file.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void check(const char *value, size_t longest, const uint8_t *data, size_t size)
{
    size_t length = strlen(value);
    assert(length > 0 && length <= longest && !strpbrk(value, "\r\n"));
    assert(memmem(data, size, value, strcspn(value, " "))); // a space may have been a no-break space
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("S3SHUNT_LOG", "off", 0);
    struct credentials found = {0};
    credentials_parse((const char *)data, size, "input", &found);
    for (size_t i = 0; i < found.count; i++) {
        check(found.items[i].key_id, LONGEST_KEY_ID, data, size);
        check(found.items[i].secret, LONGEST_SECRET, data, size);
    }
    credentials_free(&found);
    return 0;
}
