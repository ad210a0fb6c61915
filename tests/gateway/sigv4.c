#include "tests/gateway/sigv4.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define AMZ_DATE "%Y%m%dT%H%M%SZ"
#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define ALLOWED_SKEW 900

struct key {
    const char *id, *secret, *session_token;
    struct key *next;
};

// What a request says about its signature.
struct claim {
    const char *credential, *signed_headers, *signature, *date, *session_token, *payload_hash;
    bool presigned;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pool keys_pool;
static struct key *keys;

void sigv4_add_key(const char *id, const char *secret, const char *session_token)
{
    pthread_mutex_lock(&lock);
    struct key *key = pool_alloc(&keys_pool, sizeof *key);
    key->id = pool_format(&keys_pool, "%s", id);
    key->secret = pool_format(&keys_pool, "%s", secret);
    key->session_token = session_token && *session_token ? pool_format(&keys_pool, "%s", session_token) : NULL;
    LL_PREPEND(keys, key);
    pthread_mutex_unlock(&lock);
}

static const struct key *find_key(const char *id)
{
    pthread_mutex_lock(&lock);
    const struct key *key = keys;
    while (key && !same(key->id, id))
        key = key->next;
    pthread_mutex_unlock(&lock);
    return key;
}

static const char *component(struct pool *pool, const char *authorization, const char *label)
{
    const char *start = strstr(authorization, label);
    return start ? pool_copy(pool, start + strlen(label), strcspn(start + strlen(label), ", ")) : NULL;
}

static struct claim header_claim(struct request *request, const char *authorization)
{
    const char *date = request_header(request, "x-amz-date"), *hash = request_header(request, "x-amz-content-sha256");
    return (struct claim){
        .credential = component(&request->pool, authorization, "Credential="),
        .signed_headers = component(&request->pool, authorization, "SignedHeaders="),
        .signature = component(&request->pool, authorization, "Signature="),
        .date = date ? date : request_header(request, "date"),
        .session_token = request_header(request, "x-amz-security-token"),
        .payload_hash = hash ? hash : EMPTY_SHA256,
    };
}

static struct claim query_claim(const struct request *request)
{
    const char *hash = request_parameter(request, "X-Amz-Content-Sha256");
    hash = hash ? hash : request_header(request, "x-amz-content-sha256");
    return (struct claim){
        .credential = request_parameter(request, "X-Amz-Credential"),
        .signed_headers = request_parameter(request, "X-Amz-SignedHeaders"),
        .signature = request_parameter(request, "X-Amz-Signature"),
        .date = request_parameter(request, "X-Amz-Date"),
        .session_token = request_parameter(request, "X-Amz-Security-Token"),
        .payload_hash = hash ? hash : "UNSIGNED-PAYLOAD",
        .presigned = true,
    };
}

static int by_name(const struct field *a, const struct field *b)
{
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

static void print_query(FILE *out, struct request *request)
{
    struct pool *pool = &request->pool;
    struct field *sorted = NULL;
    for (const struct field *field = request->query; field; field = field->next)
        if (!same(field->name, "X-Amz-Signature"))
            fields_add(pool, &sorted, percent_encode(pool, field->name, false),
                       percent_encode(pool, field->value, false));
    LL_SORT(sorted, by_name);
    for (const struct field *field = sorted; field; field = field->next)
        fprintf(out, "%s=%s%s", field->name, field->value, field->next ? "&" : "");
    fputc('\n', out);
}

static void print_header(FILE *out, struct request *request, const char *name)
{
    const char *comma = "";
    fprintf(out, "%s:", name);
    for (struct field *field = request->headers; (field = fields_find(field, name)); field = field->next) {
        char *rest = pool_format(&request->pool, "%s", field->value);
        fputs(comma, out);
        comma = ",";
        for (const char *word, *space = ""; (word = strtok_r(rest, " \t", &rest)); space = " ")
            fprintf(out, "%s%s", space, word);
    }
    fputc('\n', out);
}

static const char *hash_canonical_request(struct request *request, const struct claim *claim)
{
    struct pool *pool = &request->pool;
    struct field *names = NULL;
    char *text, *rest = pool_format(pool, "%s", claim->signed_headers);
    for (const char *name; (name = strsep(&rest, ";"));)
        fields_add(pool, &names, name, "");
    LL_SORT(names, by_name);

    size_t length;
    FILE *out = must(open_memstream(&text, &length));
    fprintf(out, "%s\n%s\n", request->method, percent_encode(pool, request->path, true));
    print_query(out, request);
    for (const struct field *name = names; name; name = name->next)
        print_header(out, request, name->name);
    for (const struct field *name = names; name; name = name->next)
        fprintf(out, "%c%s", name == names ? '\n' : ';', name->name);
    fprintf(out, "\n%s", claim->payload_hash);
    fclose(out);
    uint8_t hash[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)text, length, hash);
    free(text);
    return to_hex(pool, hash, sizeof hash);
}

static const uint8_t *hmac(struct pool *pool, const void *key, size_t key_length, const char *text)
{
    return HMAC(EVP_sha256(), key, (int)key_length, (const uint8_t *)text, strlen(text),
                pool_alloc(pool, SHA256_DIGEST_LENGTH), NULL);
}

static const char *sign(struct request *request, const struct claim *claim, const char *secret, char *scope)
{
    struct pool *pool = &request->pool;
    const char *text =
        pool_format(pool, ALGORITHM "\n%s\n%s\n%s", claim->date, scope, hash_canonical_request(request, claim));
    const void *key = pool_format(pool, "AWS4%s", secret);
    size_t length = strlen(key);
    for (const char *part; (part = strsep(&scope, "/")); length = SHA256_DIGEST_LENGTH)
        key = hmac(pool, key, length, part);
    return to_hex(pool, hmac(pool, key, length, text), SHA256_DIGEST_LENGTH);
}

static bool check_time(struct request *request, const struct claim *claim)
{
    time_t signed_at, now = time(NULL);
    if (!parse_time(claim->date, AMZ_DATE, &signed_at))
        return reply_error(request, 403, "AccessDenied", "The date is missing or malformed.");
    if (claim->presigned && now > signed_at + (time_t)request_number(request, "X-Amz-Expires", 0))
        return reply_error(request, 403, "AccessDenied", "Request has expired");
    if (signed_at > now + ALLOWED_SKEW || (!claim->presigned && signed_at < now - ALLOWED_SKEW))
        return reply_error(request, 403, "RequestTimeTooSkewed", "The request's time is too far from the server's.");
    return true;
}

static bool verify_claim(struct request *request, const struct claim *claim)
{
    char *scope = pool_format(&request->pool, "%s", claim->credential);
    const struct key *key = find_key(strsep(&scope, "/"));
    if (!scope || !strstr(scope, "/s3/aws4_request"))
        return reply_error(request, 400, "AuthorizationHeaderMalformed", "The credential's scope is not for S3.");
    if (!key)
        return reply_error(request, 403, "InvalidAccessKeyId", "The access key is unknown.");
    if (key->session_token && !same(key->session_token, claim->session_token))
        return reply_error(request, 403, "InvalidToken", "The session token is missing or wrong.");
    if (!check_time(request, claim))
        return false;
    return same(sign(request, claim, key->secret, scope), claim->signature) ||
           reply_error(request, 403, "SignatureDoesNotMatch", "The signature is not the one that the server computed.");
}

static bool check_coverage(struct request *request, const struct claim *claim)
{
    for (const struct field *header = request->headers; header; header = header->next) {
        bool needed = (starts_with(header->name, "x-amz-") && strcasecmp(header->name, "x-amz-content-sha256") != 0) ||
                      strcasecmp(header->name, "host") == 0;
        if (needed && !word_in(header->name, claim->signed_headers, ';'))
            return reply_error(request, 403, "AccessDenied",
                               pool_format(&request->pool, "The header %s is not signed.", header->name));
    }
    return true;
}

bool sigv4_check(struct request *request, bool verify)
{
    const char *authorization = request_header(request, "authorization");
    struct claim claim;
    if (starts_with(authorization, ALGORITHM " "))
        claim = header_claim(request, authorization);
    else if (request_parameter(request, "X-Amz-Algorithm"))
        claim = query_claim(request);
    else
        return !verify || !authorization || reply_error(request, 400, "InvalidRequest", "Sign with " ALGORITHM ".");
    if (!claim.credential || !claim.signed_headers || !claim.signature)
        return reply_error(request, 400, "AuthorizationHeaderMalformed", "A part of the signature is missing.");
    return check_coverage(request, &claim) && (!verify || verify_claim(request, &claim));
}
