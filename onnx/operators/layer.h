// Small steps that the operators of layers have in common.
#pragma once

#include "onnx/operator.h"
#include "onnx/operators/numbers.h"

namespace wick::onnx {

// widened() for an input that must be of floats, or else left out.
inline Tensor at_least_float32(const Tensor& x) {
  if (x.defined() && !x.is_floating_point()) stop("expected floating-point numbers, got ", x.dtype());
  return x.defined() ? widened(x) : x;
}

// Stops the run if an input that is not left out has another shape.
inline void expect_shape(const char* name, const Tensor& given, const Shape& shape) {
  if (given.defined() && given.sizes() != shape) stop(name, " must be ", shape, ", not ", given.sizes());
}

// A list of values, shaped so that it broadcasts along the dimension that has `following` others after it.
inline Tensor in_front_of(const Tensor& values, int64_t following) {
  Shape shape = values.numel();
  for (int64_t d = 0; d < following; ++d) shape.push_back(1);
  return values.reshape(shape);
}

// [N, C, ...] plus a bias [C], if there is one.
inline Tensor plus_bias(const Tensor& y, const Tensor& bias) {
  expect_shape("the bias", bias, y.size(1));
  return bias.defined() ? y + in_front_of(bias, y.dim() - 2).to(y.dtype()) : y;
}

}  // namespace wick::onnx
