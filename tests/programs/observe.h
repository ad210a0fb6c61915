#pragma once

// The whole of the observe program, so that it can also be a module with a libcurl of its own.
int observe_main(int argc, char **argv);
