// The fused linear layer, for the ops that bring a weight of their own kind.
#pragma once

#include <memory>

#include "kernels/gemm/gemm.h"
#include "runtime/op.h"
#include "wick/ops/linear.h"

namespace wick {

// The two products of a frozen weight that is not a matrix of floats.
struct WeightProducts {
  virtual ~WeightProducts() = default;
  // Runs the layer's product, with the weight's values in b. The rows of `a` are contiguous.
  virtual void forward(const Op& op, const kernels::GemmArgs& args) const = 0;
  // [rows, outputs] by the weight, with differentiable ops.
  virtual Tensor backward(const Tensor& dy) const = 0;
};

struct LinearWeight {
  const Tensor& values;  // as the kernel takes them
  const Tensor& kept;    // for backward: those values, or what they were cast from
  int64_t outputs;
  std::shared_ptr<const WeightProducts> products{};  // null for floats
};

// A tensor of two or three dimensions. The kernel follows the strides, so a transposed one needs no copy.
kernels::Matrix as_matrix(const Tensor& x);
// All leading dimensions as the rows of one matrix.
Tensor as_rows(const Tensor& x);

void check_linear(const Op& op, const Tensor& input, const Shape& weight, const Tensor& bias, const Epilogue& epilogue);

// Fuses as much as it can. The inputs are checked and have their autocast dtype.
Tensor project(const Op& op, const Tensor& x, const LinearWeight& weight, const Tensor& bias, const Epilogue& epilogue);

}  // namespace wick
