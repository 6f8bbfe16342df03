// The check that the normalization ops make of their weights and statistics.
#pragma once

#include "runtime/op.h"

namespace wick {

// The parameter, contiguous, after checking that it has this shape and suits the input `x`. Their dtypes may differ,
// unless one of them is float64. An undefined parameter stays undefined.
Tensor checked_parameter(const Op& op, const char* what, const Tensor& parameter, const Tensor& x, const Shape& shape);

}  // namespace wick
