// A GET as windows in flight, delivered in order, with HTTP for whatever they cannot bring.
#pragma once

#include "core/transfer/machine.h"

enum step download_step(struct download *download);
// Takes NULL.
void download_free(struct download *download);
