// Resizing, by interpolation or by trading channels for pixels.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// Give one of `size` and `scale_factor`, with a value for each spatial dimension.
struct UpsampleOptions {
  using mode_t = std::variant<enumtype::kNearest, enumtype::kNearestExact, enumtype::kLinear, enumtype::kBilinear,
                              enumtype::kBicubic, enumtype::kTrilinear, enumtype::kArea>;

  TORCH_ARG(std::optional<std::vector<int64_t>>, size);
  TORCH_ARG(std::optional<std::vector<double>>, scale_factor);
  TORCH_ARG(mode_t, mode) = kNearest;
  TORCH_ARG(std::optional<bool>, align_corners);
  TORCH_ARG(std::optional<bool>, recompute_scale_factor);  ///< Whether the factor only decides the size.
  TORCH_ARG(bool, antialias) = false;
};

/// The factor r by which the height and the width grow, while the channels shrink by r squared.
struct PixelShuffleOptions {
  PixelShuffleOptions(int64_t upscale_factor) : upscale_factor_(upscale_factor) {}
  TORCH_ARG(int64_t, upscale_factor);
};

namespace functional {
using InterpolateFuncOptions = UpsampleOptions;
/// Resizes the spatial dimensions of [N, C, ...].
Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options = {});
}  // namespace functional

/// The same as a module, and the pixel shuffle as a function and as a module.
WICK_TORCH_STATELESS(Upsample, UpsampleOptions, (const Tensor& input), functional::interpolate(input, options));
WICK_TORCH_SIZED_LAYER(PixelShuffle, pixel_shuffle, wick::pixel_shuffle(input, options.upscale_factor()));

}  // namespace torch::nn
