// Padding. The counts come in pairs of before and after, from the last dimension backwards.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// The counts for the last D dimensions. One number stands for all.
template <size_t D>
struct PadOptions {
  PadOptions(ExpandingArray<2 * D> padding) : padding_(padding) {}
  TORCH_ARG(ExpandingArray<2 * D>, padding);
};
using ZeroPad1dOptions = PadOptions<1>;
using ZeroPad2dOptions = PadOptions<2>;
using ReflectionPad1dOptions = PadOptions<1>;
using ReflectionPad2dOptions = PadOptions<2>;
using ReplicationPad1dOptions = PadOptions<1>;
using ReplicationPad2dOptions = PadOptions<2>;

/// The same, with the value to fill in.
template <size_t D>
struct ConstantPadOptions {
  ConstantPadOptions(ExpandingArray<2 * D> padding, double value) : padding_(padding), value_(value) {}
  TORCH_ARG(ExpandingArray<2 * D>, padding);
  TORCH_ARG(double, value);
};
using ConstantPad1dOptions = ConstantPadOptions<1>;
using ConstantPad2dOptions = ConstantPadOptions<2>;

namespace functional {

/// For functional::pad(): the counts, the mode, and the value for kConstant.
struct PadFuncOptions {
  using mode_t = std::variant<enumtype::kConstant, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;

  PadFuncOptions(std::vector<int64_t> pad) : pad_(std::move(pad)) {}
  TORCH_ARG(std::vector<int64_t>, pad);
  TORCH_ARG(mode_t, mode) = kConstant;
  TORCH_ARG(double, value) = 0;
};

/// Adds elements around the last dimensions. Negative counts cut.
inline Tensor pad(const Tensor& input, const PadFuncOptions& options) {
  return wick::pad(input, options.pad(), detail::text_of(options.mode()), options.value());
}

}  // namespace functional

// The further arguments are the mode and the value.
#define WICK_TORCH_PAD(Name, ...)                                  \
  WICK_TORCH_STATELESS(Name, Name##Options, (const Tensor& input), \
                       wick::pad(input, {options.padding()->begin(), options.padding()->end()}, __VA_ARGS__))
/// The modules, which fill with zeros, a mirror image, the edge or a given value.
WICK_TORCH_PAD(ZeroPad1d, "constant");
WICK_TORCH_PAD(ZeroPad2d, "constant");
WICK_TORCH_PAD(ReflectionPad1d, "reflect");
WICK_TORCH_PAD(ReflectionPad2d, "reflect");
WICK_TORCH_PAD(ReplicationPad1d, "replicate");
WICK_TORCH_PAD(ReplicationPad2d, "replicate");
WICK_TORCH_PAD(ConstantPad1d, "constant", options.value());
WICK_TORCH_PAD(ConstantPad2d, "constant", options.value());
#undef WICK_TORCH_PAD

}  // namespace torch::nn
