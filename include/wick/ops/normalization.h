// Ops that scale values to a standard size. Any weight or bias may be undefined.
#pragma once

#include <cstdint>
#include <optional>

#include "wick/ops/linear.h"
#include "wick/tensor.h"

namespace wick {

/// Scales the trailing `normalized_shape` dimensions to mean 0 and variance 1, then by `weight` and `bias`.
Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5);
/// Divides them by their root mean square, then scales by `weight`. `eps` defaults as in PyTorch.
Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight = {},
                std::optional<double> eps = {});
/// Scales each group of channels in each sample of [N, C, ...] to mean 0 and variance 1, then by `weight` and `bias`.
Tensor group_norm(const Tensor& input, int64_t num_groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);
/// Scales each channel of [N, C, ...]. In training it uses the batch's statistics, and moves the running ones, if
/// there are any, towards them by `momentum`. Otherwise it uses the running ones. The epilogue follows, fused where
/// that is possible.
Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                  const Tensor& running_var, strict::Bool training, strict::Double momentum = 0.1,
                  strict::Double eps = 1e-5, const Epilogue& epilogue = {});

}  // namespace wick
