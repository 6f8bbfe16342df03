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
using PixelShuffleFuncOptions = PixelShuffleOptions;

/// Resize the spatial dimensions of [N, C, ...], by interpolating or by moving channels into them.
Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options = {});
/// [..., C r r, H, W] as [..., C, H r, W r].
Tensor pixel_shuffle(const Tensor& input, const PixelShuffleFuncOptions& options);

}  // namespace functional

/// The same two as modules.
WICK_TORCH_LAYER(Upsample, functional::interpolate);
WICK_TORCH_LAYER(PixelShuffle, functional::pixel_shuffle);

}  // namespace torch::nn
