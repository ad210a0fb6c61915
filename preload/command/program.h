// Whether the preload can reach a program.
#pragma once

#include "preload/command/binary.h"

struct program {
    char path[PATH_MAX]; // the ELF file that runs: for a script, its interpreter
    bool is_script;
    bool is_python; // the interpreter itself, not a script for it
    struct binary binary;
    bool preload_harms; // it would not start, or the loader would complain
    char obstacle[200]; // "" if none is known; otherwise it continues "NAME ..."
    const char *remedy;
};

// Looks argv[0] up as the shell would. False if it leads to no ELF file that can be read.
bool program_examine(char *const *argv, struct program *program);
