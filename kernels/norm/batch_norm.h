// Batch normalization: each channel is scaled by statistics taken over all its values.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// The arrays x, y, their gradients and the residual are contiguous [outer, channels, inner], and of one dtype.
// Channels-last is inner = 1. All arrays are float64, or none is.
struct BatchNormProblem {
  int64_t outer = 0;
  int64_t channels = 0;
  int64_t inner = 1;
  Input x;
  bool training = true;  // whether the mean and the variance are those of x, or the running ones
  bool relu = false;
};

// What the forward pass leaves for the backward one: the rows of a [4, channels] array, float32 or better.
// With factor = 1 / sqrt(variance + epsilon), the scale is weight * factor.
enum BatchNormRow : uint8_t { kMeanRow, kScaleRow, kBiasRow, kFactorRow, kBatchNormRows };

// y = residual + relu((x - mean) scale + bias).
struct BatchNormArgs {
  BatchNormProblem problem;
  Input weight;  // [channels], optional
  Input bias;    // [channels], optional
  // [channels], both or neither. Training moves them towards the mean and the unbiased variance of x, by `momentum`.
  Output running_mean;
  Output running_variance;
  double momentum = 0.1;
  double epsilon = 1e-5;
  Input residual;  // optional
  Output y;
  Output statistics;
};

// Let g be dy, or 0 where ReLU gave 0, which is worked out again from x. With h = (x - mean) factor,
// dx = (g - mean(g) - h mean(g h)) scale in training, and g scale otherwise.
struct BatchNormBackwardArgs {
  BatchNormProblem problem;
  Input statistics;
  Input dy;
  Output dx;            // optional
  Output d_parameters;  // [2, channels], optional: the gradients of the weight and the bias
};

extern const Kernel<BatchNormArgs> batch_norm;
extern const Kernel<BatchNormBackwardArgs> batch_norm_backward;

// For the CPU's variants: fills channel c of `statistics` and moves its running statistics. `mean` and `variance` are
// those of x, and count only in training.
void settle_channel(const BatchNormArgs& args, int64_t c, double mean, double variance);

// clang-format off
WICK_SIMD_DECLARE(
  void batch_norm(const Context& context, const BatchNormArgs& args);
  void batch_norm_backward(const Context& context, const BatchNormBackwardArgs& args);
)
// clang-format on

namespace cuda {
void batch_norm(const Context& context, const BatchNormArgs& args);
void batch_norm_backward(const Context& context, const BatchNormBackwardArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
