#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "preload/command/command.h"
#include "preload/command/options.h"
#include "preload/command/output.h"
#include "preload/command/tally.h"

static const struct syntax syntax = {
    .usage = "Usage: s3shunt report [--json] FILE...\n"
             "Sums up the files that S3SHUNT_REPORT wrote. The FILE - is standard input.\n",
    .own_flag = "json",
    .own_flag_help = "Print the sums as JSON.",
    .failure_status = EXIT_USAGE,
};

static bool read_file(struct tally *tally, const char *path)
{
    FILE *lines = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (lines)
        tally_read(tally, lines);
    bool read = lines && !ferror(lines);
    if (!read)
        complain("cannot read %s: %s%s", path, strerror(errno),
                 errno == ENOENT ? " (a report appears with the first S3 PUT or GET)" : "");
    if (lines && lines != stdin)
        fclose(lines);
    return read;
}

int report_main(int argc, char **argv)
{
    const struct options *options = options_parse(argc, argv, &syntax);
    if (!options->operands[0]) {
        complain("name a report file; see s3shunt report --help");
        return EXIT_USAGE;
    }
    struct tally *tally = tally_new();
    bool good = true;
    for (char **path = options->operands; *path; path++)
        good &= read_file(tally, *path);
    if (tally_skipped(tally)) {
        complain("skipped %" PRIu64 " damaged or foreign line(s)", tally_skipped(tally));
        good &= tally_transfers(tally) > 0;
    }
    if (options->own_flag) {
        json_auto_t *sums = tally_json(tally);
        print_json(sums);
    } else if (tally_transfers(tally)) {
        tally_print(tally, stdout);
    } else if (good) {
        puts("s3shunt: no S3 PUT or GET was reported");
    }
    tally_free(tally);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
