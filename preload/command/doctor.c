#include "preload/command/doctor.h"

#include <stdlib.h>
#include <string.h>

#include "preload/command/command.h"
#include "preload/command/findings.h"
#include "preload/command/options.h"

static const struct syntax syntax = {
    .usage = "Usage: s3shunt doctor [OPTION]... [URL | PROGRAM | FOLDER]...\n"
             "Checks this host and the settings, and says how to mend what stands in the way of RDMA.\n"
             "\n"
             "  URL      s3://BUCKET[/KEY], or an http(s) URL: finds the server's dialect and moves bytes\n"
             "  PROGRAM  says whether it uses a shared libcurl\n"
             "  FOLDER   says the same of each package of a Python environment\n"
             "\n"
             "Exits with 0 if nothing failed, 1 if something did, and 2 after a mistake in the command.\n",
    .own_flag = "json",
    .own_flag_help = "Print the findings as JSON.",
    .has_settings = true,
    .failure_status = EXIT_USAGE,
};

static bool is_url(const char *operand)
{
    return strstr(operand, "://");
}

int doctor_main(int argc, char **argv)
{
    const struct options *options = options_parse(argc, argv, &syntax);
    setenv("S3SHUNT_LOG", "off", true); // whatever the core would log is a finding here
    settings_get();                     // before the trials change the environment
    findings_begin(options->own_flag);
    check_configuration(&options->reading, !options->operands[0]);
    check_host(&options->reading.settings);
    // Programs come first, since checking a server changes the environment.
    for (char **operand = options->operands; *operand; operand++)
        if (!is_url(*operand))
            check_program(*operand);
    for (char **operand = options->operands; *operand; operand++)
        if (is_url(*operand))
            check_server(*operand, &options->reading.settings);
    return findings_end() ? EXIT_SUCCESS : EXIT_FAILURE;
}
