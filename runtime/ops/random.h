// What other code that draws shares: the values that a dtype holds, and dropout masks for the ops that fuse dropout.
#pragma once

#include "kernels/dropout/mask.h"
#include "runtime/op.h"

namespace wick {

// The largest value of a floating-point dtype that is not above `value`, and the smallest that is not below it.
double value_at_most(double value, DType dtype);
inline double value_at_least(double value, DType dtype) { return -value_at_most(-value, dtype); }

// Up to it, a dtype whose range reaches so far holds every integer from 0 on.
int64_t last_exact_integer(DType dtype);

// A new mask that drops with probability p. With p = 0 it is off, and the generator does not advance.
kernels::DropoutMask draw_dropout_mask(const Op& op, double p);

// The input with the mask applied, as `dtype`.
Tensor apply_dropout_mask(const Tensor& input, const kernels::DropoutMask& mask, DType dtype);

}  // namespace wick
