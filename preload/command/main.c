#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "preload/command/command.h"
#include "preload/command/output.h"

static const char usage[] = "Usage: s3shunt run [OPTION]... [--] COMMAND...\n"
                            "       s3shunt doctor [OPTION]... [URL | PROGRAM | FOLDER]...\n"
                            "       s3shunt report [--json] FILE...\n"
                            "\n"
                            "  run     runs a program with its large S3 transfers moved by RDMA\n"
                            "  doctor  says why a program would or would not get RDMA\n"
                            "  report  sums up the files that S3SHUNT_REPORT wrote\n"
                            "\n"
                            "Each takes --help. s3shunt --version prints the version.\n";

static int help_main(int argc __attribute__((unused)), char **argv __attribute__((unused)))
{
    fputs(usage, stdout);
    return EXIT_SUCCESS;
}

static int version_main(int argc __attribute__((unused)), char **argv __attribute__((unused)))
{
    puts("s3shunt " S3SHUNT_VERSION);
    return EXIT_SUCCESS;
}

static const struct {
    const char *name;
    int (*main)(int argc, char **argv);
} commands[] = {
    {"run", run_main},           {"doctor", doctor_main},
    {"report", report_main},     {"manual", manual_main},
    {"help", help_main},         {"--help", help_main},
    {"-h", help_main},           {"version", version_main},
    {"--version", version_main}, {"doctor-transfer", transfer_main},
};

int main(int argc, char **argv)
{
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    for (size_t index = 0; argc > 1 && index < COUNT(commands); index++) {
        if (strcmp(argv[1], commands[index].name) != 0)
            continue;
        int status = commands[index].main(argc - 1, argv + 1);
        if (fflush(stdout) == 0 && !ferror(stdout))
            return status;
        complain("cannot write to standard output");
        return EXIT_FAILURE;
    }
    if (argc > 1)
        complain("there is no command '%s'", argv[1]);
    fputs(usage, stderr);
    return EXIT_USAGE;
}
