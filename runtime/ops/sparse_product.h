// The product of a matrix that is given as a list of entries with a dense one.
#pragma once

#include "runtime/op.h"

namespace wick {

// The [height, n] matrix in which each entry e adds values[e] times row columns[e] of `dense` to row rows[e]. The
// indices are int64 and in range. The gradients too take memory only in proportion to the arguments and the result.
Tensor sparse_product(const Op& op, const Tensor& rows, const Tensor& columns, const Tensor& values,
                      const Tensor& dense, int64_t height);

}  // namespace wick
