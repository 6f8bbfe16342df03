// Dropout masks, for the ops that fuse dropout.
#pragma once

#include "kernels/dropout/mask.h"
#include "runtime/op.h"

namespace wick {

// A new mask that drops with probability p. With p = 0 it is off, and the generator does not advance.
kernels::DropoutMask draw_dropout_mask(const Op& op, double p);

// The input with the mask applied, as `dtype`.
Tensor apply_dropout_mask(const Tensor& input, const kernels::DropoutMask& mask, DType dtype);

}  // namespace wick
