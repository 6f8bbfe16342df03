// Pooling, resizing and sliding windows. A size is one number for all spatial dimensions, or one for each, and an empty
// stride is the kernel's size. Except in interpolate(), the input may lack its batch dimension.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wick/tensor.h"

namespace wick {

/// The largest value of each window of [N, C, L]. The first of equal values gets the gradient, and padding never wins.
/// With `ceil_mode` the last window may hang over the end.
Tensor max_pool1d(const Tensor& input, const Shape& kernel_size, const Shape& stride = {}, const Shape& padding = 0,
                  const Shape& dilation = 1, strict::Bool ceil_mode = false);
/// The same for [N, C, H, W].
Tensor max_pool2d(const Tensor& input, const Shape& kernel_size, const Shape& stride = {}, const Shape& padding = 0,
                  const Shape& dilation = 1, strict::Bool ceil_mode = false);
/// The mean of each window of [N, C, L].
Tensor avg_pool1d(const Tensor& input, const Shape& kernel_size, const Shape& stride = {}, const Shape& padding = 0,
                  strict::Bool ceil_mode = false, strict::Bool count_include_pad = true);
/// The same for [N, C, H, W]. `divisor_override` takes the place of the window's size.
Tensor avg_pool2d(const Tensor& input, const Shape& kernel_size, const Shape& stride = {}, const Shape& padding = 0,
                  strict::Bool ceil_mode = false, strict::Bool count_include_pad = true,
                  strict::OptionalInt divisor_override = {});
/// Pooling over windows that are chosen to give `output_size`.
/// @{
Tensor adaptive_avg_pool1d(const Tensor& input, const Shape& output_size);
Tensor adaptive_avg_pool2d(const Tensor& input, const Shape& output_size);
Tensor adaptive_max_pool1d(const Tensor& input, const Shape& output_size);
Tensor adaptive_max_pool2d(const Tensor& input, const Shape& output_size);
/// @}

/// Where the windows of unfold() and fold() lie.
struct WindowOptions {
  Shape dilation = 1;  ///< The step between the elements of a window.
  Shape padding = 0;   ///< Zeros on both sides of the image.
  Shape stride = 1;    ///< The step between windows.
};

/// Each window of [N, C, H, W] as a column of [N, C R S, windows].
Tensor unfold(const Tensor& input, const Shape& kernel_size, const WindowOptions& options = {});
/// Adds such columns back into images of `output_size`.
Tensor fold(const Tensor& input, const Shape& output_size, const Shape& kernel_size, const WindowOptions& options = {});

/// The options of interpolate(). Give one of `size` and `scale_factor`.
struct InterpolateOptions {
  Shape size{};                        ///< The spatial sizes of the result.
  std::vector<double> scale_factor{};  ///< Or the factors on the input's, after which they are rounded down.
  std::string mode = "nearest";        ///< Or nearest-exact, linear, bilinear, trilinear, bicubic or area.
  bool align_corners = false;  ///< Whether the centres of the corner pixels line up, rather than their outer edges.
  bool antialias = false;      ///< For bilinear and bicubic: whether to widen the filter when shrinking.
};

/// Resizes the spatial dimensions of [N, C, ...].
Tensor interpolate(const Tensor& input, const InterpolateOptions& options);
/// Trades channels for pixels: [..., C r r, H, W] as [..., C, H r, W r], for the factor r.
Tensor pixel_shuffle(const Tensor& input, int64_t upscale_factor);

}  // namespace wick

// clang-format off
#define WICK_SPATIAL_OPS(X, OWN) X(max_pool1d) X(max_pool2d) X(avg_pool1d) X(avg_pool2d) X(adaptive_avg_pool1d) \
  X(adaptive_avg_pool2d) OWN(adaptive_max_pool1d) OWN(adaptive_max_pool2d) OWN(unfold) OWN(fold) OWN(interpolate) \
  X(pixel_shuffle)
// clang-format on
