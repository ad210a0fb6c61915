#include "core/auth/signer.h"

#include "core/auth/canonical.h"
#include "core/auth/signing_key.h"
#include "core/base/log.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SKEW_SECONDS = 15 * 60 };

struct signer {
    struct signing_key key;
    struct canonical_form form;
    time_t clock_offset; // the program's clock less ours
    const char *query;   // the original's, which alone may be signed as sent
    char names[];        // the headers that the program signed, and then that query
};

// The program's request, and what it says of its signature.
struct original {
    const struct signed_request *request;
    struct authorization authorization;
    char timestamp[TIMESTAMP_LENGTH + 1];
};

static enum reason mismatch(const char *cause)
{
    log_message(LOG_INFO, "the program's signature is not reproduced: %s", cause);
    return REASON_SIGNATURE;
}

static bool program_covers(const char *name, const char *program_names)
{
    return canonical_names_include(program_names, name);
}

static bool we_cover(const char *name, const char *program_names)
{
    static const char *const always[] = {"x-amz-*", "host", "x-rdma-info", NULL};
    static const char *const never[] = {"content-length", "authorization", NULL};
    return header_matches(name, always) || (program_covers(name, program_names) && !header_matches(name, never));
}

// Servers refuse a request that leaves these unsigned, and signing them for it would make it succeed.
static bool covers_what_it_must(const struct headers *headers, const char *names)
{
    static const char *const required[] = {"x-amz-*", NULL}, *const exempt[] = {"x-amz-content-sha256", NULL};
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->items[i];
        if (header->value && header_matches(header->name, required) && !program_covers(header->name, names) &&
            !header_matches(header->name, exempt))
            return false;
    }
    return program_covers("host", names);
}

// Finds the form in which the signer's key gives the program's signature.
static bool reproduce(struct signer *signer, const struct original *original)
{
    static const struct canonical_form forms[] = {{false, false}, {true, false}, {false, true}, {true, true}};
    struct text canonical = {0}, names = {0};
    bool matched = false;
    for (size_t i = 0; i < COUNT(forms) && !matched; i++) {
        text_clear(&canonical);
        text_clear(&names);
        signer->form = forms[i];
        if (!canonical_request(original->request, forms[i], program_covers, signer->names, &canonical, &names) ||
            strcmp(text_string(&names), signer->names) != 0)
            break;
        char signature[HEX_DIGEST_LENGTH + 1];
        signing_key_sign(&signer->key, original->timestamp, &canonical, signature);
        matched = strcmp(signature, original->authorization.signature) == 0;
    }
    text_free(&canonical);
    text_free(&names);
    return matched;
}

static enum reason try_secrets(struct signer *signer, const struct original *original,
                               const struct credentials *candidates)
{
    struct signing_key *key = &signer->key;
    key->crypto = libcrypto_load();
    if (!key->crypto)
        return REASON_NO_CRYPTO;
    key->scope = original->authorization.scope;
    for (size_t i = 0; i < candidates->count; i++) {
        strncpy(key->secret, candidates->items[i].secret, LONGEST_SECRET);
        signing_key_derive(key);
        if (reproduce(signer, original)) {
            signing_key_remember(key);
            return REASON_NONE;
        }
    }
    return mismatch("the secret differs, or the program spells its canonical request in another way");
}

static enum reason find_key(struct signer *signer, const struct original *original)
{
    const struct scope *scope = &original->authorization.scope;
    bool recalled = signing_key_recall(scope, &signer->key);
    if (recalled && reproduce(signer, original))
        return REASON_NONE;
    struct credentials candidates = {0};
    credentials_find(scope->key_id, &candidates);
    enum reason reason = recalled ? REASON_SIGNATURE : REASON_UNKNOWN_KEY;
    if (candidates.count > 0)
        reason = try_secrets(signer, original, &candidates);
    else if (candidates.failed)
        reason = REASON_MEMORY;
    credentials_free(&candidates);
    return reason;
}

static enum reason prove(struct signer *signer, struct original *original)
{
    time_t signed_at;
    if (!timestamp_of(original->request->headers, &signed_at) || !timestamp_format(signed_at, original->timestamp) ||
        memcmp(original->timestamp, original->authorization.scope.day, DAY_LENGTH) != 0)
        return mismatch("its date is missing, malformed or not that of its scope");
    signer->clock_offset = signed_at - time(NULL);
    if (llabs(signer->clock_offset) > MOST_SKEW_SECONDS)
        return mismatch("its date is more than 15 minutes from this machine's clock");
    if (!covers_what_it_must(original->request->headers, signer->names))
        return mismatch("Host or an x-amz- header is unsigned");
    return find_key(signer, original);
}

static struct signer *signer_new(const struct authorization *authorization, const char *query)
{
    size_t names_size = authorization->signed_names_length + 1, query_size = strlen(query) + 1;
    struct signer *signer = calloc(1, sizeof *signer + names_size + query_size);
    if (signer) {
        memcpy(signer->names, authorization->signed_names, names_size - 1);
        signer->query = memcpy(signer->names + names_size, query, query_size);
    }
    return signer;
}

enum reason signer_open(const struct signed_request *request, struct signer **signer)
{
    *signer = NULL;
    struct original original = {.request = request};
    enum reason reason = authorization_parse(headers_get(request->headers, "authorization"), &original.authorization);
    if (reason != REASON_NONE)
        return reason;
    struct signer *candidate = signer_new(&original.authorization, request->query);
    reason = candidate ? prove(candidate, &original) : REASON_MEMORY;
    if (reason == REASON_NONE)
        *signer = candidate;
    else
        signer_close(candidate);
    return reason;
}

// Moves the key on to the timestamp's day, which a long transfer can cross.
static void follow_day(struct signing_key *key, const char *timestamp)
{
    if (memcmp(key->scope.day, timestamp, DAY_LENGTH) == 0)
        return;
    memcpy(key->scope.day, timestamp, DAY_LENGTH);
    signing_key_derive(key);
}

static void set_only(struct headers *headers, const char *name, const char *value)
{
    headers_remove(headers, name);
    headers_add(headers, name, value);
}

bool signer_sign(struct signer *signer, struct signed_request *request)
{
    char timestamp[TIMESTAMP_LENGTH + 1], signature[HEX_DIGEST_LENGTH + 1];
    if (!timestamp_format(time(NULL) + signer->clock_offset, timestamp))
        return false;
    follow_day(&signer->key, timestamp);
    set_only(request->headers, "x-amz-date", timestamp);

    struct canonical_form form = signer->form;
    form.query_as_sent &= strcmp(request->query, signer->query) == 0;
    struct text text = {0}, names = {0};
    bool made = canonical_request(request, form, we_cover, signer->names, &text, &names);
    if (made) {
        signing_key_sign(&signer->key, timestamp, &text, signature);
        const struct scope *scope = &signer->key.scope;
        text_clear(&text);
        text_format(&text,
                    SIGV4_ALGORITHM " Credential=%s/%s/%s/%s/" SIGV4_TERMINATOR ", SignedHeaders=%s, Signature=%s",
                    scope->key_id, scope->day, scope->region, scope->service, text_string(&names), signature);
        set_only(request->headers, "Authorization", text_string(&text));
        made = !text.failed && !request->headers->failed;
    }
    text_free(&text);
    text_free(&names);
    return made;
}

const char *signer_key_id(const struct signer *signer)
{
    return signer->key.scope.key_id;
}

void signer_close(struct signer *signer)
{
    if (signer)
        explicit_bzero(&signer->key, sizeof signer->key);
    free(signer);
}
