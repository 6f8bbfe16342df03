// The check that all ops on compact matrices share.
#pragma once

#include "runtime/op.h"
#include "wick/compact.h"

namespace wick {

// Fails unless the matrix is as compact() makes one, frozen, and on the op's device.
void check_compact(const Op& op, const CompactMatrix& matrix);

}  // namespace wick
