// Moves one tensor of a module to a device or a dtype.
#pragma once

#include "runtime/fail.h"
#include "wick/modes.h"
#include "wick/tensor.h"

namespace wick::nn {

// The gradient moves with it, and handles stay valid. A dtype applies only if the tensor is of floating point.
inline void move_state(const Tensor& tensor, const TensorOptions& options) {
  if (!is_floating_point(options.dtype())) fail("Module::to", "expected a floating-point dtype, got ", options.dtype());
  const NoGradGuard no_grad;
  const TensorOptions wanted = tensor.is_floating_point() ? options : options.dtype(tensor.dtype());
  const Tensor grad = tensor.grad().defined() ? tensor.grad().to(wanted) : Tensor();
  tensor.set_data(tensor.to(wanted));
  tensor.mutable_grad() = grad;
}

}  // namespace wick::nn
