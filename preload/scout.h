// Of the first downloads that a process starts side by side, one goes ahead to find out whether the objects are large.
// Otherwise each would be taken over under way, with megabytes already sent for nothing.
#pragma once

#include "preload/multi.h"

// Sets a handle that is about to begin aside, if it is to wait.
bool scout_holds_back(struct multi *multi, struct handle *handle);
// Makes a handle that has just begun the scout, if one is wanted.
void scout_consider(struct multi *multi, struct handle *handle);
// When those that wait are to go on.
micros scout_wake(const struct multi *multi);
// Makes them pending again if that time has come.
void scout_release(struct multi *multi);
