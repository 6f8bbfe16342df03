// Sparse tensors in coordinate (COO) form: a list of places, and a value for each.
//
// Besides the methods that Tensor lists for them, they take clone(), to(), detach(), add() and sub() with a sparse or
// dense tensor of the same shape, mul() by a number, and matmul() with a dense matrix or vector on their right. All
// other ops refuse them. The gradient of a sparse tensor is sparse.
#pragma once

#include "wick/tensor.h"

namespace wick {

/// A tensor of `shape` with values[i] at the place in column i of the integer `indices`, and zeros elsewhere. Values
/// in one place add up. If `indices` has fewer rows than there are dimensions, each value is a dense block.
Tensor sparse_coo_tensor(const Tensor& indices, const Tensor& values, const Shape& shape);

}  // namespace wick
