// Ways to give weights their first values. Each changes the tensor in place, outside the graph, and returns it.
#pragma once

#include "wick/tensor.h"

namespace wick::nn::init {

/// All `value`.
Tensor constant_(const Tensor& tensor, Scalar value);
/// All zero.
Tensor zeros_(const Tensor& tensor);
/// Uniform in [low, high).
Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
/// Normal.
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);
/// Uniform within gain * sqrt(6 / (fan_in + fan_out)), for a weight [out, in, ...].
Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);

}  // namespace wick::nn::init
