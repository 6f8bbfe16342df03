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
/// The same within each sample. With `use_input_stats`, the running statistics move towards the samples' average.
Tensor instance_norm(const Tensor& input, const Tensor& weight = {}, const Tensor& bias = {},
                     const Tensor& running_mean = {}, const Tensor& running_var = {},
                     strict::Bool use_input_stats = true, strict::Double momentum = 0.1, strict::Double eps = 1e-5);

/// The options of normalize().
struct NormalizeOptions {
  double p = 2;        ///< The order of the norm.
  int64_t dim = 1;     ///< The dimension that holds the vectors.
  double eps = 1e-12;  ///< The least divisor.
};

/// Divides vectors by their norm. The options have no default, so that a program's own normalize(x) stays its own.
Tensor normalize(const Tensor& input, const NormalizeOptions& options);

}  // namespace wick

// clang-format off
#define WICK_NORMALIZATION_OPS(X, OWN) X(layer_norm) X(rms_norm) X(group_norm) OWN(batch_norm) OWN(instance_norm) \
  OWN(normalize)
// clang-format on
