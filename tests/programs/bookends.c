// A library that runs the script OBSERVE_BOOKENDS from its constructor, and again from its destructor.
#include "tests/programs/observe.h"

#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor, destructor)) static void run_script(void)
{
    char *arguments[] = {"bookends", getenv("OBSERVE_BOOKENDS"), NULL};
    int status = arguments[1] ? observe_main(2, arguments) : 0;
    if (status)
        _exit(status);
}
