// The steps of the convolution layers, for layers that keep their weights themselves.
#pragma once

#include "wick/nn/convolution.h"

namespace wick::nn {

// The checked shape [first, second / groups, kernel sizes...] of a weight.
Shape conv_weight_shape(const char* layer, int64_t first, int64_t second, const Shape& kernel_size, size_t dims,
                        int64_t groups);
// The options with a value for each spatial dimension. Throws if they are not allowed.
ConvOptions checked_conv_options(ConvOptions options, int dims);
// conv1d() or conv2d() with any kind of padding, for options that have been checked.
Tensor convolve(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvOptions& options);

}  // namespace wick::nn
