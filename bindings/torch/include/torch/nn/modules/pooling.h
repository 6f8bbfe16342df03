// Pooling over one or two dimensions. A stride is the kernel's size unless it is set.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// The windows over D dimensions whose largest values are taken.
template <size_t D>
struct MaxPoolOptions {
  MaxPoolOptions(ExpandingArray<D> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}
  TORCH_ARG(ExpandingArray<D>, kernel_size);
  TORCH_ARG(ExpandingArray<D>, stride);
  TORCH_ARG(ExpandingArray<D>, padding) = 0;
  TORCH_ARG(ExpandingArray<D>, dilation) = 1;
  TORCH_ARG(bool, ceil_mode) = false;
};
using MaxPool1dOptions = MaxPoolOptions<1>;
using MaxPool2dOptions = MaxPoolOptions<2>;

/// The windows over D dimensions that are averaged, and what counts in the divisor.
template <size_t D>
struct AvgPoolOptions {
  AvgPoolOptions(ExpandingArray<D> kernel_size) : kernel_size_(kernel_size), stride_(kernel_size) {}
  TORCH_ARG(ExpandingArray<D>, kernel_size);
  TORCH_ARG(ExpandingArray<D>, stride);
  TORCH_ARG(ExpandingArray<D>, padding) = 0;
  TORCH_ARG(bool, ceil_mode) = false;
  TORCH_ARG(bool, count_include_pad) = true;
  TORCH_ARG(std::optional<int64_t>, divisor_override);  ///< Only two dimensions use it.
};
using AvgPool1dOptions = AvgPoolOptions<1>;
using AvgPool2dOptions = AvgPoolOptions<2>;

/// The size of the result, from which the windows follow.
template <size_t D>
struct AdaptivePoolOptions {
  AdaptivePoolOptions(ExpandingArray<D> output_size) : output_size_(output_size) {}
  TORCH_ARG(ExpandingArray<D>, output_size);
};
using AdaptiveAvgPool1dOptions = AdaptivePoolOptions<1>;
using AdaptiveAvgPool2dOptions = AdaptivePoolOptions<2>;
using AdaptiveMaxPool1dOptions = AdaptivePoolOptions<1>;
using AdaptiveMaxPool2dOptions = AdaptivePoolOptions<2>;

/// Pooling as functions and as modules.
WICK_TORCH_SIZED_LAYER(MaxPool1d, max_pool1d,
                       wick::max_pool1d(input, options.kernel_size(), options.stride(), options.padding(),
                                        options.dilation(), options.ceil_mode()));
WICK_TORCH_SIZED_LAYER(MaxPool2d, max_pool2d,
                       wick::max_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                                        options.dilation(), options.ceil_mode()));
WICK_TORCH_SIZED_LAYER(AvgPool1d, avg_pool1d,
                       wick::avg_pool1d(input, options.kernel_size(), options.stride(), options.padding(),
                                        options.ceil_mode(), options.count_include_pad()));
WICK_TORCH_SIZED_LAYER(AvgPool2d, avg_pool2d,
                       wick::avg_pool2d(input, options.kernel_size(), options.stride(), options.padding(),
                                        options.ceil_mode(), options.count_include_pad(), options.divisor_override()));
WICK_TORCH_SIZED_LAYER(AdaptiveAvgPool1d, adaptive_avg_pool1d, wick::adaptive_avg_pool1d(input, options.output_size()));
WICK_TORCH_SIZED_LAYER(AdaptiveAvgPool2d, adaptive_avg_pool2d, wick::adaptive_avg_pool2d(input, options.output_size()));
WICK_TORCH_SIZED_LAYER(AdaptiveMaxPool1d, adaptive_max_pool1d, wick::adaptive_max_pool1d(input, options.output_size()));
WICK_TORCH_SIZED_LAYER(AdaptiveMaxPool2d, adaptive_max_pool2d, wick::adaptive_max_pool2d(input, options.output_size()));

}  // namespace torch::nn
