// The order in which a result's dimensions lie in memory. As in LibTorch, it follows that of the op's inputs.
#pragma once

#include <initializer_list>

#include "wick/tensor.h"

namespace wick {

using Operands = std::initializer_list<Operand>;

// Reorders a tensor that has just been made, and holds no values yet, after operands that broadcast to its shape. The
// first that tells two dimensions apart decides between them.
void take_order(const Tensor& fresh, Operands operands);

// The same after one tensor of its shape. If that has no gaps, they get the very same strides.
void take_strides(const Tensor& fresh, const Tensor& model);

// Whether two tensors of one shape have each element at the same offset.
bool is_laid_out_alike(const Tensor& a, const Tensor& b);

// For an op that computes in row-major order: its result in the order of `model`, which has the same shape. It is
// copied if it must be, and gradients flow back through that.
Tensor in_order_of(const Tensor& result, const Tensor& model);

}  // namespace wick
