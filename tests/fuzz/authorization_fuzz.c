// The input's lines are an Authorization value, a path, a query, and then headers.
#include "core/auth/authorization.h"
#include "core/auth/canonical.h"

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void check_authorization(const char *value)
{
    struct authorization parsed;
    if (authorization_parse(value, &parsed) != REASON_NONE)
        return;
    struct text field = {0};
    const struct scope *scope = &parsed.scope;
    text_format(&field, "Credential=%s/%s/%s/%s/aws4_request", scope->key_id, scope->day, scope->region,
                scope->service);
    assert(strstr(value, field.data) && strlen(parsed.signature) == HEX_DIGEST_LENGTH);
    assert(parsed.signed_names > value && parsed.signed_names + parsed.signed_names_length <= value + strlen(value));
    text_free(&field);
}

static bool covers_all(const char *name, const char *names)
{
    return true;
}

// A path and a query that are canonical already must stay as they are.
static void check_canonical(struct signed_request request)
{
    struct text first = {0}, second = {0}, names = {0};
    if (canonical_request(&request, (struct canonical_form){0}, covers_all, "", &first, &names)) {
        char *copy = strdup(first.data), *rest = copy;
        request.method = strsep(&rest, "\n");
        request.path = strsep(&rest, "\n");
        request.query = strsep(&rest, "\n");
        text_clear(&names);
        bool made = canonical_request(&request, (struct canonical_form){0}, covers_all, "", &second, &names);
        assert(made && strcmp(first.data, second.data) == 0);
        for (size_t i = 0; i < request.headers->count; i++)
            assert(canonical_names_include(text_string(&names), request.headers->items[i].name));
        free(copy);
    }
    text_free(&first);
    text_free(&second);
    text_free(&names);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *copy = strndup((const char *)data, size), *rest = copy;
    check_authorization(strsep(&rest, "\n"));
    struct headers headers = {0};
    struct signed_request request = {.method = "GET", .path = strsep(&rest, "\n"), .headers = &headers};
    request.query = strsep(&rest, "\n");
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *name = strsep(&value, ":");
        if (*name && value)
            headers_add(&headers, name, value);
    }
    time_t when;
    timestamp_of(&headers, &when);
    if (request.query)
        check_canonical(request);
    headers_free(&headers);
    free(copy);
    return 0;
}
