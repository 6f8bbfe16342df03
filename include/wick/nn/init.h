// Ways to give weights their first values. Each changes the tensor in place, outside the graph, and returns it.
//
// A weight is [out, in, ...]. Its fan-in and fan-out are `in` and `out` times the product of the further sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "wick/tensor.h"

namespace wick::nn::init {

/// While it lives, uniform_(), normal_() and all that draw through them do nothing on this thread, so layers start with
/// whatever their memory holds. It is for weights that are about to be read, like PyTorch's skip_init.
class SkipGuard {
 public:
  /// Without `skip` it turns an outer one off.
  explicit SkipGuard(strict::Bool skip = true);
  ~SkipGuard();
  SkipGuard(const SkipGuard&) = delete;
  SkipGuard& operator=(const SkipGuard&) = delete;

 private:
  bool before_;
};

/// The factor that keeps the variance through a nonlinearity: "linear", "conv1d" and the like, "sigmoid", "tanh",
/// "relu", "selu", or "leaky_relu", whose slope is 0.01 by default.
double calculate_gain(std::string_view nonlinearity, std::optional<double> negative_slope = {});

/// All `value`.
Tensor constant_(const Tensor& tensor, Scalar value);
/// All zero.
Tensor zeros_(const Tensor& tensor);
/// All one.
Tensor ones_(const Tensor& tensor);
/// The identity matrix.
Tensor eye_(const Tensor& matrix);
/// The convolution kernel, of 3 to 5 dimensions, that passes each group's channels through.
Tensor dirac_(const Tensor& tensor, int64_t groups = 1);

/// Uniform in [low, high).
Tensor uniform_(const Tensor& tensor, double low = 0, double high = 1);
/// Normal.
Tensor normal_(const Tensor& tensor, double mean = 0, double std = 1);
/// Normal, but only within [low, high].
Tensor trunc_normal_(const Tensor& tensor, double mean = 0, double std = 1, double low = -2, double high = 2);

/// xavier_uniform_() and xavier_normal_() have the standard deviation gain * sqrt(2 / (fan-in + fan-out)).
Tensor xavier_uniform_(const Tensor& tensor, double gain = 1);
Tensor xavier_normal_(const Tensor& tensor, double gain = 1);

/// Whether to keep the variance of the forward or of the backward pass.
enum class FanMode : uint8_t { kFanIn, kFanOut };

/// kaiming_uniform_() and kaiming_normal_() have the standard deviation calculate_gain(nonlinearity, negative_slope) /
/// sqrt(fan).
Tensor kaiming_uniform_(const Tensor& tensor, double negative_slope = 0, FanMode mode = FanMode::kFanIn,
                        std::string_view nonlinearity = "leaky_relu");
Tensor kaiming_normal_(const Tensor& tensor, double negative_slope = 0, FanMode mode = FanMode::kFanIn,
                       std::string_view nonlinearity = "leaky_relu");

/// `gain` times a random matrix [out, everything else] with orthonormal rows or columns, whichever are fewer.
Tensor orthogonal_(const Tensor& tensor, double gain = 1);
/// A normal matrix in which the share `sparsity` of each column is zero.
Tensor sparse_(const Tensor& matrix, double sparsity, double std = 0.01);

}  // namespace wick::nn::init
