// Convolutions. A stride, padding or dilation is one number for all spatial dimensions, or one for each. The input may
// lack its batch dimension. The result is ChannelsLast if the input or the weight is, which is the faster format.
#pragma once

#include <cstdint>

#include "wick/tensor.h"

namespace wick {

/// The cross-correlation of [N, C, L] with `weight` [K, C / groups, S], plus `bias` [K].
Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Shape& stride = 1,
              const Shape& padding = 0, const Shape& dilation = 1, int64_t groups = 1);
/// The same for [N, C, H, W] and [K, C / groups, R, S].
Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Shape& stride = 1,
              const Shape& padding = 0, const Shape& dilation = 1, int64_t groups = 1);
/// The gradient of conv2d() with respect to its input, as an op: [N, C, H, W] with `weight` [C, K / groups, R, S].
/// `output_padding` adds rows and columns at the end, to choose among the sizes that a stride maps to H and W.
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Shape& stride = 1,
                        const Shape& padding = 0, const Shape& output_padding = 0, int64_t groups = 1,
                        const Shape& dilation = 1);
/// The same for conv1d().
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Shape& stride = 1,
                        const Shape& padding = 0, const Shape& output_padding = 0, int64_t groups = 1,
                        const Shape& dilation = 1);

}  // namespace wick

// clang-format off
#define WICK_CONVOLUTION_OPS(X, OWN) X(conv1d) X(conv2d) X(conv_transpose2d) X(conv_transpose1d)
// clang-format on
