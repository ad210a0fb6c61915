// The mlx5 DC target of a gate.
#pragma once

#include "core/fabric/gate.h"

// Returns an errno. Even then, target_close must follow.
int target_open(struct gate *gate);
void target_close(struct gate *gate);
