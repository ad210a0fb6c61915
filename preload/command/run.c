#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "preload/command/command.h"
#include "preload/command/launch.h"
#include "preload/command/options.h"
#include "preload/command/output.h"
#include "preload/command/program.h"
#include "preload/command/supervise.h"
#include "preload/command/tally.h"

// As env(1) has them.
enum { EXIT_OWN_FAILURE = 125, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static const struct syntax syntax = {
    .usage = "Usage: s3shunt run [OPTION]... [--] COMMAND...\n"
             "Runs COMMAND with " LIBRARY_NAME " preloaded and the locked-memory limit raised.\n",
    .own_flag = "summary",
    .own_flag_help = "When the program ends, say on standard error how much went by RDMA, and why the rest did not.",
    .has_settings = true,
    .ends_at_operand = true,
    .failure_status = EXIT_OWN_FAILURE,
};

// A module that is loaded already keeps the bindings that it has, which lead to the hooks. Naming it to the loader
// keeps it out of LD_PRELOAD, where it would stop every other program that this one starts.
static void exec_with_module(const struct program *program, char **command)
{
    const char *start[] = {program->binary.loader, "--preload", program->binary.deep_module, "--argv0", command[0],
                           program->path};
    size_t count = 0;
    while (command[count])
        count++;
    const char **argv = calloc(COUNT(start) + count, sizeof *argv);
    if (!argv)
        return;
    memcpy(argv, start, sizeof start);
    memcpy(argv + COUNT(start), command + 1, count * sizeof *argv);
    execv(argv[0], (char **)argv);
    free(argv);
}

static int exec_command(const struct program *program, char **command)
{
    if (program->binary.deep_module[0] && !program->is_script && !program->obstacle[0] &&
        access(program->path, X_OK) == 0)
        exec_with_module(program, command);
    execvp(command[0], command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    complain("cannot run %s: %s", command[0], strerror(errno));
    return status;
}

static void print_summary(FILE *lines, const struct settings *settings)
{
    struct tally *tally = tally_new();
    tally_read(tally, lines);
    if (tally_transfers(tally))
        tally_print(tally, stderr);
    else if (!tally_saw_libcurl(tally))
        complain("no libcurl call was seen; s3shunt doctor PROGRAM says whether a program can be reached");
    else if (!settings->endpoint_count)
        complain("libcurl was used, but no endpoint is configured; set S3SHUNT_ENDPOINTS");
    else
        complain("libcurl was used, but for no S3 PUT or GET");
    tally_free(tally);
}

static int run_with_summary(const struct program *program, char **command, const struct settings *settings)
{
    const char *variable = getenv("TMPDIR"), *folder = variable && variable[0] == '/' ? variable : "/tmp";
    OWNED char *path = format_new("%s/s3shunt-summary.XXXXXX", folder);
    FILE *lines = fdopen(mkostemp(path, O_CLOEXEC), "r");
    if (!lines) {
        complain("--summary cannot make a file in %s; set TMPDIR", folder);
        return EXIT_OWN_FAILURE;
    }
    setenv("S3SHUNT_SUMMARY_FILE", path, true);
    int status;
    if (supervise(&status)) {
        int failure = exec_command(program, command);
        unlink(path); // there is nothing to sum up
        _exit(failure);
    }
    if (status == -1)
        complain("cannot start a process: %s", strerror(errno));
    if (unlink(path) == 0 && status != -1)
        print_summary(lines, settings);
    fclose(lines);
    if (status == -1)
        return EXIT_OWN_FAILURE;
    end_like(status);
}

static bool preload(void)
{
    const char *library = library_find();
    const char *problem = library ? library_preload(library) : "it is not where it was installed beside this command";
    if (problem)
        complain("cannot preload %s: %s", library ? library : LIBRARY_NAME, problem);
    return !problem;
}

int run_main(int argc, char **argv)
{
    const struct options *options = options_parse(argc, argv, &syntax);
    const struct settings *settings = &options->reading.settings;
    char **command = options->operands;
    if (!command[0]) {
        complain("name a command to run; see s3shunt run --help");
        return EXIT_OWN_FAILURE;
    }
    struct program program;
    if (program_examine(command, &program) && program.obstacle[0] && settings->log_level >= LOG_WARNING)
        complain("warning: %s %s. It will not get RDMA. %s", command[0], program.obstacle, program.remedy);
    if (!program.preload_harms && !preload())
        return EXIT_OWN_FAILURE;
    memlock_raise();
    return options->own_flag ? run_with_summary(&program, command, settings) : exec_command(&program, command);
}
