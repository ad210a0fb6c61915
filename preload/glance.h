// Spares most transfers a job. Those that are plainly small or for another host go straight to libcurl, and a download
// of unknown size gets only a look at its length when the first byte comes.
#pragma once

#include "preload/handle.h"

// Returns whether the transfer that is about to start needs no job, at least for now.
bool glance_suffices(struct handle *handle);
bool is_whole_download_from_endpoint(const struct options *options);
// Takes an option that the program sets in mid-transfer. Returns whether libcurl is not to get it.
bool glance_intercepts(struct handle *handle, CURLoption option);
// Gives `easy`, the handle or a copy of it, the program's own callbacks.
void glance_restore_on(const struct handle *handle, CURL *easy);
void glance_end(struct handle *handle);
