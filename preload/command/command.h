// The subcommands of s3shunt. Each takes its own name as argv[0] and returns the exit status.
#pragma once

enum { EXIT_USAGE = 2 };

int run_main(int argc, char **argv);
int report_main(int argc, char **argv);
int doctor_main(int argc, char **argv);
int manual_main(int argc, char **argv);
// What doctor starts under the preload.
int transfer_main(int argc, char **argv);
