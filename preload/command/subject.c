#include "preload/command/subject.h"

#include <string.h>

#include "core/s3/target.h"
#include "preload/command/findings.h"
#include "preload/command/output.h"

#define URL_FORM "Write s3://BUCKET, s3://BUCKET/KEY or http://HOST:PORT/BUCKET/KEY."

static char *origin_text(const struct endpoint_setting *endpoint)
{
    static const char *const schemes[] = {[SCHEME_ANY] = "", [SCHEME_HTTP] = "http://", [SCHEME_HTTPS] = "https://"};
    return format_new("%s%s%s%.0d", schemes[endpoint->scheme], endpoint->host, endpoint->port ? ":" : "",
                      endpoint->port);
}

char *endpoint_text(const struct endpoint_setting *endpoint)
{
    OWNED char *origin = origin_text(endpoint);
    bool named = endpoint->dialect != DIALECT_AUTO;
    return format_new("%s%s%s%s%s", origin, named ? ";dialect=" : "", named ? dialect_name(endpoint->dialect) : "",
                      endpoint->trusted ? ";trusted" : "", endpoint->cleartext ? ";cleartext" : "");
}

// In path style. The key is typed as it is, and a URL's must be percent-encoded.
static char *http_url_of(const char *bucket_and_key, struct endpoint_setting endpoint)
{
    if (endpoint.scheme == SCHEME_ANY)
        endpoint.scheme = endpoint.cleartext || endpoint.port == 443 ? SCHEME_HTTPS : SCHEME_HTTP;
    OWNED char *origin = origin_text(&endpoint), *copy = format_new("%s", bucket_and_key);
    struct text path = {0};
    for (char *rest = copy, *segment; (segment = strsep(&rest, "/"));) {
        text_add(&path, "/");
        query_add_escaped(&path, segment);
    }
    char *url = format_new("%s%s", origin, text_string(&path));
    text_free(&path);
    return url;
}

// People leave the slash off a URL that ends with its host.
static char *with_path(const char *url)
{
    const char *mark = strstr(url, "://");
    return format_new("%s%s", url, mark && !strpbrk(mark + strlen("://"), "/?#") ? "/" : "");
}

// The library's own rules decide.
static bool may_get_token(struct target *target, const char *origin)
{
    const char *detail = "";
    enum reason reason = target_classify(target, &detail);
    OWNED char *listing = format_new("Add %s%s to S3SHUNT_ENDPOINTS.", origin, target->url.https ? ";cleartext" : "");
    if (reason == REASON_UNLISTED)
        finding_reason(reason, "server", listing, "%s is not a configured endpoint, so it is sent no token", origin);
    else if (reason == REASON_REQUEST)
        finding_reason(reason, "server", URL_FORM, "the URL has a %s", detail);
    else if (reason != REASON_NONE)
        finding_reason(reason, "server", NULL, "%s: %s", origin, reason_text(reason)->cause);
    return reason == REASON_NONE;
}

static bool locate(struct target *target, const char *origin, struct subject *subject)
{
    struct span path = target->url.path;
    bool is_folder = path.start[path.length - 1] == '/';
    if (path.length == 1 && target->url.host.length == target->endpoint->host_length) {
        finding(GRADE_FAILURE, "server", URL_FORM, "the URL names no bucket, so there is nowhere to move bytes");
        return false;
    }
    subject->endpoint = *target->endpoint;
    subject->is_object = !is_folder && target_locate(target, NULL);
    subject->url = format_new("%s%.*s%s", origin, SPAN_FORMAT(path), is_folder || subject->is_object ? "" : "/");
    return true;
}

bool subject_find(const char *url, struct subject *subject)
{
    const struct settings *settings = settings_get();
    bool is_s3 = strncasecmp(url, "s3://", strlen("s3://")) == 0;
    if (is_s3 && !settings->endpoint_count) {
        finding_reason(REASON_UNLISTED, "server", "Set S3SHUNT_ENDPOINTS to the server's URL.",
                       "an s3:// URL needs a configured endpoint");
        return false;
    }
    OWNED char *text = is_s3 ? http_url_of(url + strlen("s3://"), settings->endpoints[0]) : with_path(url);
    struct target target = {0};
    if (!url_split(text, &target.url)) {
        finding(GRADE_FAILURE, "server", URL_FORM, "the URL is malformed, or has a user name in it");
        return false;
    }
    target.endpoint = endpoint_find(&target.url);
    struct text origin = {0};
    url_add_origin(&origin, &target.url);
    bool found = may_get_token(&target, text_string(&origin)) && locate(&target, text_string(&origin), subject);
    text_free(&origin);
    return found;
}
