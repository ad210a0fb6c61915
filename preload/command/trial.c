#include "preload/command/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/fabric/fabric.h"
#include "core/s3/dialect.h"
#include "preload/command/command.h"
#include "preload/command/launch.h"
#include "preload/command/output.h"
#include "preload/command/request.h"
#include "preload/command/subject.h"
#include "preload/command/tally.h"

// The child: doctor-transfer METHOD URL SIZE. The library's report line and then ours go to standard output.
int transfer_main(int argc, char **argv)
{
    if (argc != 4) {
        complain("%s is a part of s3shunt doctor", argv[0]);
        return EXIT_USAGE;
    }
    struct reply reply;
    request_send(argv[1], argv[2], strtoull(argv[3], NULL, 10), &reply);
    json_auto_t *outcome =
        json_pack("{ss ss sI}", "error", reply.error, "version", reply.version, "crc", (json_int_t)reply_crc(&reply));
    json_dumpf(outcome, stdout, JSON_COMPACT);
    text_free(&reply.body);
    return EXIT_SUCCESS;
}

static void read_line(const char *line, uint64_t size, struct trial *trial)
{
    json_auto_t *parsed = json_loads(line, 0, NULL);
    const char *reason, *detail = "", *error, *version;
    json_int_t rdma_bytes, crc;
    if (json_unpack(parsed, "{ss sI s?s}", "reason", &reason, "rdma_bytes", &rdma_bytes, "detail", &detail) == 0) {
        trial->reason = reason_named(reason) == REASON_COUNT ? REASON_FAILED : reason_named(reason);
        trial->by_rdma = (uint64_t)rdma_bytes == size;
        snprintf(trial->detail, sizeof trial->detail, "%s", detail);
    } else if (json_unpack(parsed, "{ss ss sI}", "error", &error, "version", &version, "crc", &crc) == 0) {
        trial->crc = (uint32_t)crc;
        snprintf(trial->version, sizeof trial->version, "%s", version);
        if (*error) {
            trial->by_rdma = false;
            trial->reason = REASON_RESPONSE;
            snprintf(trial->detail, sizeof trial->detail, "%s", error);
        }
    }
}

void trial_run(const struct endpoint_setting *endpoint, const char *method, const char *url, uint64_t size,
               struct trial *trial)
{
    *trial = (struct trial){
        .reason = REASON_FAILED, .dialect = endpoint->dialect, .detail = "the library reported no transfer"};
    if (trial->dialect == DIALECT_AUTO)
        trial->dialect = fabric_open() == REASON_NONE ? dialect_get(DIALECT_AUTO)->id : DIALECT_CUOBJ;
    OWNED char *only = endpoint_text(endpoint), *size_argument = format_new("%" PRIu64, size);
    setenv("S3SHUNT_ENDPOINTS", only, true);
    setenv("S3SHUNT_MODE", "auto", true);
    setenv("S3SHUNT_MIN_SIZE", "1", true);
    setenv("S3SHUNT_REPORT", "/proc/self/fd/1", true);
    unsetenv("S3SHUNT_SPLIT_ABOVE");
    struct text lines = {0};
    bool ended_well =
        capture_output((const char *[]){own_path(), "doctor-transfer", method, url, size_argument, NULL}, &lines);
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n"));)
        read_line(line, size, trial);
    text_free(&lines);
    trial->by_rdma &= ended_well;
    if (!trial->by_rdma && trial->reason == REASON_NONE)
        trial->reason = REASON_FAILED;
}
