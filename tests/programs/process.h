// What programs do to their process between and during transfers. A script's steps are:
//   @shell COMMAND      run a command, without any preload
//   @daemonise          fork; the parent exits and the child goes on with the handles
//   @forget             clean the last handle up, and with it the connections that it keeps
//   @claim FILE         open FILE as descriptors 3 to 9
//   @exec COMMAND       replace the process with a shell that runs COMMAND
//   @fail-exec          try to execute a program that does not exist
//   @release MODULE     let a deep-bound module clean the last handle up
//   @acquire MODULE     let a deep-bound module make the handle for a following handle=reuse
#pragma once

#include "tests/programs/script.h"

void process_step(struct session *session, const char *step);
void process_shell(const char *command);
// Forks, and has the child download the spec's object, or upload it to another key, on a new handle.
bool process_transfer_in_child(const struct spec *spec);
