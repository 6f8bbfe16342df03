// The convolution layers.
#include "wick/nn/convolution.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "nn/steps.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"
#include "wick/ops.h"

namespace wick::nn {
namespace {

// An option with a value for each spatial dimension, within the bounds that the ops set.
Shape for_each_dim(const char* layer, const char* name, Shape values, size_t dims, int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (values.size() == 1 && dims == 2) values.push_back(values[0]);
  if (values.size() != dims)
    fail(layer, "the ", name, " must be one number", dims > 1 ? " or two" : "", ", got ", values);
  for (const int64_t value : values) {
    if (value < least || value > kMost)
      fail(layer, "the ", name, " must be from ", least, " to ", kMost, ", got ", value);
  }
  return values;
}

const char* layer_name(int64_t dims) { return dims == 1 ? "Conv1d" : "Conv2d"; }

Tensor new_weight(const Shape& shape) { return draw_by_fan_in(empty(shape), shape); }

}  // namespace

Shape conv_weight_shape(const char* layer, int64_t first, int64_t second, const Shape& kernel_size, size_t dims,
                        int64_t groups) {
  if (groups < 1) fail(layer, "there must be at least one group, got ", groups);
  for (const int64_t channels : {first, second}) {
    if (channels < 0) fail(layer, "a number of channels is negative: ", channels);
    if (channels % groups != 0) fail(layer, channels, " channels cannot be cut into ", groups, " groups");
  }
  Shape shape = for_each_dim(layer, "kernel size", kernel_size, dims, 1);
  shape.insert(0, second / groups);
  shape.insert(0, first);
  return shape;
}

ConvOptions checked_conv_options(ConvOptions options, int dims) {
  const char* layer = layer_name(dims);
  options.stride = for_each_dim(layer, "stride", options.stride, dims, 1);
  options.padding = for_each_dim(layer, "padding", options.padding, dims, 0);
  options.dilation = for_each_dim(layer, "dilation", options.dilation, dims, 1);
  const std::string& mode = options.padding_mode;
  if (mode != "zeros" && mode != "reflect" && mode != "replicate" && mode != "circular") {
    fail(layer, "the padding_mode must be zeros, reflect, replicate or circular, got ", quote(mode));
  }
  for (int d = 0; options.same_padding && d < dims; ++d) {
    if (options.stride[d] != 1) fail(layer, "same_padding needs a stride of 1, got ", options.stride);
    if (options.padding[d] != 0) fail(layer, "give either same_padding or a padding, not both");
  }
  return options;
}

Tensor convolve(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  // The op adds zeros for free, but only equally many on both sides. The rest is added here, last dimension first.
  const bool zeros = options.padding_mode == "zeros";
  Shape padding = options.padding;
  std::vector<int64_t> rest;
  for (auto d = static_cast<int64_t>(padding.size()) - 1; d >= 0; --d) {
    const int64_t both = options.same_padding ? (weight.size(2 + d) - 1) * options.dilation[d] : 2 * padding[d];
    padding[d] = zeros ? both / 2 : 0;
    rest.insert(rest.end(), {both / 2 - padding[d], both - both / 2 - padding[d]});
  }
  const bool pads = std::any_of(rest.begin(), rest.end(), [](int64_t count) { return count > 0; });
  Tensor x = pads ? pad(input, rest, zeros ? "constant" : options.padding_mode) : input;
  if (pads) x = x.contiguous(input.suggest_memory_format());
  return (padding.size() == 1 ? conv1d : conv2d)(x, weight, bias, options.stride, padding, options.dilation,
                                                 options.groups);
}

Conv::Conv(int dims, int64_t in_channels, int64_t out_channels, const Shape& kernel_size, ConvOptions options)
    : weight(register_parameter("weight", new_weight(conv_weight_shape(layer_name(dims), out_channels, in_channels,
                                                                       kernel_size, dims, options.groups)))),
      bias(register_parameter("bias", draw_by_fan_in(options.bias ? empty(out_channels) : Tensor(), weight.sizes()))),
      options_(checked_conv_options(std::move(options), dims)) {}

Tensor Conv::forward(const Tensor& input) { return convolve(input, weight, bias, options_); }

ConvTranspose2d::ConvTranspose2d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size,
                                 const ConvTransposeOptions& options)
    : weight(register_parameter("weight", new_weight(conv_weight_shape("ConvTranspose2d", in_channels, out_channels,
                                                                       kernel_size, 2, options.groups)))),
      bias(register_parameter("bias", draw_by_fan_in(options.bias ? empty(out_channels) : Tensor(), weight.sizes()))),
      options_(options) {
  for_each_dim("ConvTranspose2d", "stride", options.stride, 2, 1);
  for_each_dim("ConvTranspose2d", "padding", options.padding, 2, 0);
  for_each_dim("ConvTranspose2d", "output_padding", options.output_padding, 2, 0);
  for_each_dim("ConvTranspose2d", "dilation", options.dilation, 2, 1);
}

Tensor ConvTranspose2d::forward(const Tensor& input) {
  return conv_transpose2d(input, weight, bias, options_.stride, options_.padding, options_.output_padding,
                          options_.groups, options_.dilation);
}

}  // namespace wick::nn
