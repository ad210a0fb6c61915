#include "tests/programs/observe.h"

int main(int argc, char **argv)
{
    return observe_main(argc, argv);
}
