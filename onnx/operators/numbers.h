// What the mathematical operators share: a row that is one formula, and the types in which formulas are computed.
#pragma once

#include "onnx/operators/row.h"

// The `prepare` of an operator with no attributes, whose result is an expression in the Call `c`.
#define WICK_ONNX_FORMULA(...) [](Setup&) -> Run { return +[](Call& c) { c.set(__VA_ARGS__); }; }

namespace wick::onnx {

// 16-bit floats as float32, so that a formula of several ops rounds once. Other types stay as they are.
Tensor widened(const Tensor& x);
// The same, but integers become float64.
Tensor as_real(const Tensor& x);

// A result in the type of the input `x`, as ONNX has it. Under autocast, floats keep the type that their ops gave them.
Tensor typed_like(const Tensor& y, const Tensor& x);

// formula(x), computed in float32 or better.
template <class Formula>
Tensor in_reals(const Tensor& x, const Formula& formula) {
  return typed_like(formula(as_real(x)), x);
}

// The ends of a type's finite range.
Scalar lowest(DType dtype);
Scalar highest(DType dtype);

// Axes as indices below `rank`, in ascending order and each once. An empty list stands for all.
Shape axes_or_all(const std::vector<int64_t>& axes, int64_t rank);

}  // namespace wick::onnx
