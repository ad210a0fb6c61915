// The command line of a subcommand. The flags for settings come from the table, and set their variables.
#pragma once

#include "core/base/settings_reading.h"

struct syntax {
    const char *usage;                    // the start of --help
    const char *own_flag, *own_flag_help; // the one switch that is no setting
    bool has_settings;
    bool ends_at_operand; // what follows the first operand belongs to another program
    int failure_status;
};

struct options {
    bool own_flag;
    char **operands; // ends with NULL
    struct settings_reading reading;
};

// Exits after --help, and after a mistake in a flag.
const struct options *options_parse(int argc, char **argv, const struct syntax *syntax);
