// The implementations of the convolution.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/conv/primitives.h"

namespace wick::kernels {

// The direct algorithm, over the primitives of any instruction set. No size may be 0.
namespace direct {
void conv(const Context& context, const ConvArgs& args, const Primitives& primitives);
void conv_input_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives);
void conv_weight_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives);
}  // namespace direct

// Winograd's algorithm, for one group of 3 x 3 taps with no stride or dilation. It would smear an infinity or a NaN
// over a whole tile, so each returns whether its result is free of them.
WICK_SIMD_DECLARE(namespace winograd {
  bool conv(const Context& context, const ConvArgs& args);
  bool conv_input_gradient(const Context& context, const ConvArgs& args);
  bool conv_weight_gradient(const Context& context, const ConvArgs& args);
})

namespace cuda {

enum class ConvResult : uint8_t { kY, kX, kWeight };

// clang-format off
template <ConvResult Result> void conv(const Context& context, const ConvArgs& args);
template <ConvResult Result> void conv_registers(const Context& context, const ConvArgs& args);
template <ConvResult Result> void conv_mma(const Context& context, const ConvArgs& args);
template <ConvResult Result> void conv_cudnn(const Context& context, const ConvArgs& args);
// clang-format on
bool conv_suits_mma(const ConvArgs& args);
bool conv_suits_cudnn(const ConvArgs& args);

// Copies a weight from [outputs, in_channels, taps] to [outputs, taps, in_channels], or with `back` the other way.
void reorder_weight(const Context& context, const ConvShape& shape, Input from, Output to, bool back = false);
// Adds a bias to each pixel of a channels-last image of `size` elements.
void add_bias(const Context& context, Input bias, int64_t channels, Output image, int64_t size);

// The weight of `args`, if it has one, with its channels last like those of the images.
class ReorderedWeight {
 public:
  ReorderedWeight(const Context& context, const ConvArgs& given)
      : args(given), memory_(context, given.shape.weight_size() * element_size(given.weight.dtype)) {
    if (!given.weight) return;
    args.weight.data = memory_.data();
    reorder_weight(context, given.shape, given.weight, {memory_.data(), given.weight.dtype});
  }

  ConvArgs args;

 private:
  Scratch<char> memory_;
};

inline const Kernel<ConvArgs>& kernel_for(ConvResult result) {
  return result == ConvResult::kY   ? kernels::conv
         : result == ConvResult::kX ? conv_input_gradient
                                    : conv_weight_gradient;
}

}  // namespace cuda

// Element `index` of each kernel's result, before it is rounded.
namespace reference {
double conv_element(const ConvArgs& args, int64_t index);
double conv_input_gradient_element(const ConvArgs& args, int64_t index);
double conv_weight_gradient_element(const ConvArgs& args, int64_t index);
}  // namespace reference

}  // namespace wick::kernels

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a template
// Compiles a variant for each of the three results.
#define WICK_INSTANTIATE_CONV(function)                                    \
  template void function<ConvResult::kY>(const Context&, const ConvArgs&); \
  template void function<ConvResult::kX>(const Context&, const ConvArgs&); \
  template void function<ConvResult::kWeight>(const Context&, const ConvArgs&)
// NOLINTEND(bugprone-macro-parentheses)
