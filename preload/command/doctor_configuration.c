#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/auth/credentials.h"
#include "preload/command/doctor.h"
#include "preload/command/findings.h"
#include "preload/command/output.h"
#include "preload/command/request.h"
#include "preload/command/subject.h"

static void check_values(const struct settings_reading *reading)
{
    for (size_t index = 0; index < reading->problem_count; index++) {
        const struct setting_problem *problem = &reading->problems[index];
        finding_reason(REASON_BAD_SETTING, "settings", problem->remedy, "%s", problem->cause);
    }
    const struct settings *settings = &reading->settings;
    if (settings->mode == MODE_OFF)
        finding_reason(REASON_OFF, "settings", NULL, "%s", reason_text(REASON_OFF)->cause);
    else if (!reading->problem_count)
        finding(GRADE_OK, "settings", NULL, "bodies of %s or more go by RDMA, in at most %s of memory",
                size_text(settings->min_size).text, size_text(settings->memory).text);
}

static void check_endpoints(const struct settings *settings, bool needed)
{
    if (!settings->endpoint_count && !settings->broken)
        finding(needed ? GRADE_FAILURE : GRADE_WARNING, "endpoint",
                "Set S3SHUNT_ENDPOINTS (or AWS_ENDPOINT_URL) to the server's URL.",
                "none is configured, so every request stays on HTTP");
    for (size_t index = 0; index < settings->endpoint_count; index++) {
        const struct endpoint_setting *endpoint = &settings->endpoints[index];
        OWNED char *text = endpoint_text(endpoint);
        if (endpoint->scheme == SCHEME_HTTPS && !endpoint->cleartext)
            finding(needed && settings->endpoint_count == 1 ? GRADE_FAILURE : GRADE_WARNING, "endpoint",
                    reason_text(REASON_HTTPS)->remedy, "%s: %s", text, reason_text(REASON_HTTPS)->cause);
        else
            finding(GRADE_OK, "endpoint", NULL, "%s", text);
    }
}

static void check_files(const struct settings *settings)
{
    if (settings->credentials_file && access(settings->credentials_file, R_OK) != 0)
        finding(GRADE_FAILURE, "credentials", "Correct S3SHUNT_CREDENTIALS_FILE.", "cannot read %s: %s",
                settings->credentials_file, strerror(errno));
    if (!settings->report)
        return;
    OWNED char *copy = format_new("%s", settings->report);
    if (access(settings->report, W_OK) != 0 && (errno != ENOENT || access(dirname(copy), W_OK) != 0))
        finding(GRADE_WARNING, "settings", "Correct S3SHUNT_REPORT.", "cannot write the report %s: %s",
                settings->report, strerror(errno));
}

static void check_credentials(void)
{
    struct credentials found = {0};
    const char *key_id = getenv("AWS_ACCESS_KEY_ID");
    if (credentials_for_requests(&found))
        finding(GRADE_OK, "credentials", NULL, "a key and its secret are in %s%s%s", found.items->source,
                *found.items->profile ? ", profile " : "", found.items->profile);
    else if (key_id && *key_id)
        finding_reason(REASON_UNKNOWN_KEY, "credentials", NULL, "no secret was found for AWS_ACCESS_KEY_ID");
    else
        finding(GRADE_WARNING, "credentials", reason_text(REASON_UNKNOWN_KEY)->remedy,
                "no default key was found; a program that signs its own requests needs its secret to be found");
    credentials_free(&found);
}

void check_configuration(const struct settings_reading *reading, bool needs_endpoint)
{
    check_values(reading);
    check_endpoints(&reading->settings, needs_endpoint);
    check_files(&reading->settings);
    check_credentials();
}
