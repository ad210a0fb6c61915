// Finds a server's dialect by moving bytes, and harms no object. An object is only read. A bucket gets a part of an
// upload that is then aborted, and only if that settles nothing, an object under a new name that is removed again.
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "core/base/process.h"
#include "core/s3/xml.h"
#include "preload/command/doctor.h"
#include "preload/command/findings.h"
#include "preload/command/launch.h"
#include "preload/command/libcurl.h"
#include "preload/command/output.h"
#include "preload/command/request.h"
#include "preload/command/subject.h"
#include "preload/command/trial.h"

#define TRIAL_SIZE MIB
#define TRY_AN_OBJECT "Name an object, which doctor only reads."

struct search {
    struct trial best; // the success, or else the failure that tells most
    bool as_configured;
};

static bool interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) || sigismember(&pending, SIGHUP);
}

static bool tells_nothing(enum reason reason)
{
    return reason == REASON_IGNORED || reason == REASON_NO_DEVICE || reason == REASON_NO_VERBS;
}

static struct search search_dialects(struct endpoint_setting endpoint, const char *method, const char *url,
                                     uint64_t size)
{
    struct search search = {0};
    trial_run(&endpoint, method, url, size, &search.best);
    search.as_configured = search.best.by_rdma;
    enum dialect_id first = search.best.dialect;
    for (endpoint.dialect = DIALECT_AUTO + 1; endpoint.dialect < DIALECT_COUNT; endpoint.dialect++) {
        if (search.best.by_rdma || interrupted() || endpoint.dialect == first)
            continue;
        struct trial trial;
        trial_run(&endpoint, method, url, size, &trial);
        bool tells_more =
            tells_nothing(search.best.reason) && trial.reason != REASON_NO_DEVICE && trial.reason != REASON_NO_VERBS;
        if (trial.by_rdma || (tells_more && trial.reason != search.best.reason))
            search.best = trial;
    }
    return search;
}

static char *remedy_listing(const char *condition, struct endpoint_setting endpoint, enum dialect_id dialect)
{
    endpoint.dialect = dialect;
    OWNED char *text = endpoint_text(&endpoint);
    return format_new("%s the endpoint in S3SHUNT_ENDPOINTS as '%s'.", condition, text);
}

static void tell_failure(const struct trial *trial, const char *what)
{
    if (trial->reason == REASON_IGNORED) {
        finding_reason(REASON_IGNORED, "server", "Turn RDMA on at the server, or use one that has it.",
                       "the server has no RDMA: it ignored the token of every dialect that this host can carry");
        return;
    }
    const char *remedy = trial->reason != REASON_FAILED
                             ? NULL
                             : "Check that the server reaches this host over the fabric, with the same MTU and DC key.";
    finding_reason(trial->reason, "server", remedy, "%s stayed on HTTP (%s%s%s). %s", what,
                   dialect_name(trial->dialect), *trial->detail ? ": " : "", trial->detail,
                   reason_text(trial->reason)->cause);
}

static void tell_search(const struct subject *subject, const struct search *search, const char *what, uint64_t size)
{
    if (!search->best.by_rdma) {
        tell_failure(&search->best, what);
        return;
    }
    const char *dialect = dialect_name(search->best.dialect);
    findings_set_dialect(dialect);
    finding(GRADE_OK, "server", NULL, "%s of %s went by RDMA, in the %s dialect", what, size_text(size).text, dialect);
    OWNED char *remedy = remedy_listing("List", subject->endpoint, search->best.dialect);
    if (!search->as_configured)
        finding(GRADE_FAILURE, "server", remedy,
                "wrong dialect: the server speaks %s, which the settings do not choose", dialect);
}

static void tell_refusal(const struct reply *reply, const char *what)
{
    const char *remedy = "Check the URL, and the key's rights.";
    if (!reply->status)
        remedy = "Check the endpoint's address. A private certificate authority goes in AWS_CA_BUNDLE.";
    else if (strstr(reply->code, "Signature") || strstr(reply->code, "AccessKey") ||
             strstr(reply->code, "Authorization"))
        remedy = "Check the access key id, its secret and AWS_REGION.";
    finding(GRADE_FAILURE, "server", remedy, "%s failed over plain HTTP: %s", what, reply->error);
}

// Reads the start of the object over HTTP, and then by RDMA. True, with the dialect, if the two agree.
static bool check_download(const struct subject *subject, const char *url, enum dialect_id *dialect)
{
    struct reply plain;
    request_send("GET", url, TRIAL_SIZE, &plain);
    uint64_t size = MIN(plain.body.length, TRIAL_SIZE);
    uint32_t crc = reply_crc(&plain);
    text_free(&plain.body);
    if (plain.status == 416 || (reply_is_success(&plain) && !size)) {
        finding(GRADE_FAILURE, "server", "Name a larger object, or the bucket.", "the object is empty");
        return false;
    }
    if (!reply_is_success(&plain)) {
        tell_refusal(&plain, "reading the object");
        return false;
    }
    struct search search = search_dialects(subject->endpoint, "GET", url, size);
    *dialect = search.best.dialect;
    if (search.best.by_rdma && search.best.crc != crc) {
        finding(GRADE_FAILURE, "server", "Unless the object was just replaced, stop using RDMA with this server.",
                "RDMA delivered other bytes than HTTP did");
        return false;
    }
    tell_search(subject, &search, "a download", size);
    return search.best.by_rdma;
}

static struct reply send_and_drop_body(const char *method, const char *url, uint64_t size)
{
    struct reply reply;
    request_send(method, url, size, &reply);
    text_free(&reply.body);
    return reply;
}

static void remove_own(const char *url, const char *parameter, const char *value)
{
    OWNED char *exact = *value ? url_with_query(url, parameter, value) : format_new("%s", url);
    struct reply reply = send_and_drop_body("DELETE", exact, 0);
    if (!reply_is_success(&reply))
        finding(GRADE_WARNING, "server", "Remove it with a key that may.", "could not remove %s: %s", exact,
                reply.error);
}

static void check_whole_upload(const struct subject *subject, const char *url, enum dialect_id dialect,
                               const char *first_version)
{
    struct endpoint_setting endpoint = subject->endpoint;
    endpoint.dialect = dialect;
    struct search search = {.as_configured = true};
    trial_run(&endpoint, "PUT", url, TRIAL_SIZE, &search.best);
    endpoint.trusted = true;
    OWNED char *remedy = remedy_listing("If it takes PutObject by RDMA, list", endpoint, dialect);
    if (search.best.by_rdma)
        tell_search(subject, &search, "a whole upload", TRIAL_SIZE);
    else if (search.best.reason == REASON_UNPROVED)
        finding_reason(REASON_UNPROVED, "server", remedy, "%s", reason_text(REASON_UNPROVED)->cause);
    else
        finding_reason(search.best.reason, "server", "See the server's log, and check the MTU on both ends.",
                       "an upload stayed on HTTP, though downloads work");
    if (strcmp(search.best.version, first_version) != 0 && *search.best.version)
        remove_own(url, "versionId=", search.best.version);
}

// A server that refuses RDMA parts may have RDMA switched off, or have it for whole objects only. A download tells.
static void check_without_parts(const struct subject *subject, const char *url)
{
    struct reply stored = send_and_drop_body("PUT", url, TRIAL_SIZE);
    if (!reply_is_success(&stored)) {
        tell_refusal(&stored, "storing an object");
        return;
    }
    enum dialect_id dialect;
    if (check_download(subject, url, &dialect) && !interrupted())
        check_whole_upload(subject, url, dialect, stored.version);
    remove_own(url, "versionId=", stored.version);
}

// A key that may start an upload but not abort it would leave ours behind.
static bool may_abort(const struct subject *subject, const char *url)
{
    OWNED char *invented = url_with_query(url, "uploadId=", "s3shunt-doctor");
    struct reply reply = send_and_drop_body("DELETE", invented, 0);
    if (strcmp(reply.code, "AccessDenied") == 0 && subject->endpoint.trusted)
        finding(GRADE_WARNING, "server", TRY_AN_OBJECT, "the key may not abort an upload, so doctor starts none");
    else if (strcmp(reply.code, "AccessDenied") == 0)
        finding_reason(REASON_NO_ABORT, "server", NULL, "%s " TRY_AN_OBJECT, reason_text(REASON_NO_ABORT)->cause);
    else if (!reply.status || reply.status == 401 || reply.status == 403)
        tell_refusal(&reply, "a first request");
    else
        return true;
    return false;
}

static bool start_upload(const char *url, struct text *upload_id)
{
    OWNED char *start = url_with_query(url, "uploads=", "");
    struct reply reply;
    request_send("POST", start, 0, &reply);
    bool started =
        reply_is_success(&reply) && xml_find(&reply.body, "InitiateMultipartUploadResult/UploadId", upload_id);
    if (!started && reply_is_success(&reply))
        finding(GRADE_FAILURE, "server", "Check the endpoint's address.", "the answer was not an S3 server's");
    else if (!started)
        tell_refusal(&reply, "starting an upload");
    text_free(&reply.body);
    return started;
}

static void check_bucket(const struct subject *subject)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random) {
        finding(GRADE_FAILURE, "server", TRY_AN_OBJECT, "there are no random numbers to make a new name from");
        return;
    }
    OWNED char *url = format_new("%ss3shunt-doctor-%016" PRIx64 "%016" PRIx64, subject->url, random[0], random[1]);
    struct text upload_id = {0};
    if (may_abort(subject, url) && start_upload(url, &upload_id)) {
        OWNED char *part = url_with_query(url, "partNumber=1&uploadId=", text_string(&upload_id));
        struct search search = search_dialects(subject->endpoint, "PUT", part, TRIAL_SIZE);
        remove_own(url, "uploadId=", text_string(&upload_id));
        if (!search.best.by_rdma && search.best.reason == REASON_DECLINED && !interrupted())
            check_without_parts(subject, url);
        else
            tell_search(subject, &search, "an upload", TRIAL_SIZE);
    }
    text_free(&upload_id);
}

static bool can_make_trials(const struct settings *settings)
{
    const char *library = library_find();
    const char *problem = library ? library_preload(library) : "the library is missing";
    if (settings->broken)
        finding(GRADE_NOTE, "server", NULL, "not tried, since a setting cannot be used");
    else if (problem)
        finding(GRADE_FAILURE, "server", "Install s3shunt again, in a plain path.", "not tried: %s", problem);
    else if (!doctor_curl())
        finding(GRADE_FAILURE, "server", "Install libcurl 7.75 or later.", "not tried: doctor found no libcurl");
    else
        return true;
    return false;
}

void check_server(const char *url, const struct settings *settings)
{
    setenv("S3SHUNT_MODE", "off", true); // our own requests are plain, even if this process is preloaded
    struct subject subject;
    if (!can_make_trials(settings) || !subject_find(url, &subject))
        return;
    enum dialect_id dialect;
    if (subject.is_object) {
        check_download(&subject, subject.url, &dialect);
    } else {
        // A signal waits until what we made has been removed.
        sigset_t all, before;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, &before);
        check_bucket(&subject);
        sigprocmask(SIG_SETMASK, &before, NULL);
    }
    free(subject.url);
}
