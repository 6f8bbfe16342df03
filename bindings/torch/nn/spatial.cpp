// Pooling, padding, windows and resizing.
#include <cmath>

#include "bindings/torch/nn/layer.h"
#include "runtime/autograd/views.h"
#include "torch/nn/modules/fold.h"
#include "torch/nn/modules/padding.h"
#include "torch/nn/modules/pooling.h"
#include "torch/nn/modules/upsampling.h"

namespace torch::nn {
namespace {

template <class Options>
wick::WindowOptions windows(const Options& options) {
  return {.dilation = options.dilation(), .padding = options.padding(), .stride = options.stride()};
}

template <class Options>
std::string window_text(const Options& options) {
  return c10::str("kernel_size=", options.kernel_size(), ", dilation=", options.dilation(),
                  ", padding=", options.padding(), ", stride=", options.stride());
}

template <class Options>
std::string pool_text(const Options& options) {
  return c10::str("kernel_size=", options.kernel_size(), ", stride=", options.stride(),
                  ", padding=", options.padding());
}

}  // namespace

namespace functional {

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options) {
  return wick::max_pool1d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options) {
  return wick::max_pool2d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options) {
  return wick::avg_pool1d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad());
}

Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options) {
  return wick::avg_pool2d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad(), options.divisor_override());
}

Tensor adaptive_avg_pool1d(const Tensor& input, const AdaptiveAvgPool1dFuncOptions& options) {
  return wick::adaptive_avg_pool1d(input, options.output_size());
}

Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options) {
  return wick::adaptive_avg_pool2d(input, options.output_size());
}

Tensor adaptive_max_pool1d(const Tensor& input, const AdaptiveMaxPool1dFuncOptions& options) {
  if (input.dim() < 2 || input.dim() > 3)
    fail("adaptive_max_pool1d", "expected [N, C, L] or [C, L], got ", input.sizes());
  const Tensor rows = wick::adaptive_max_pool2d(input.unsqueeze(-2), {1, options.output_size()->front()});
  return wick::as_new_tensor(rows.squeeze(-2).contiguous());
}

Tensor adaptive_max_pool2d(const Tensor& input, const AdaptiveMaxPool2dFuncOptions& options) {
  return wick::adaptive_max_pool2d(input, options.output_size());
}

Tensor unfold(const Tensor& input, const UnfoldFuncOptions& options) {
  return wick::unfold(input, options.kernel_size(), windows(options));
}

Tensor fold(const Tensor& input, const FoldFuncOptions& options) {
  return wick::fold(input, options.output_size(), options.kernel_size(), windows(options));
}

Tensor interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
  wick::InterpolateOptions native{.size = options.size().value_or(std::vector<int64_t>()),
                                  .scale_factor = options.scale_factor().value_or(std::vector<double>()),
                                  .mode = detail::text_of(options.mode()),
                                  .align_corners = options.align_corners().value_or(false),
                                  .antialias = options.antialias()};
  // Arguments that are wrong stay as they are, for the op to refuse.
  const bool has_factors = native.size.empty() && std::ssize(native.scale_factor) == input.dim() - 2;
  if (has_factors && options.recompute_scale_factor().value_or(false)) {
    for (const double factor : std::exchange(native.scale_factor, {})) {
      const double size = static_cast<double>(input.size(2 + std::ssize(native.size))) * factor;
      if (!(size >= 1 && size <= INT32_MAX)) fail("interpolate", "cannot scale ", input.sizes(), " by ", factor);
      native.size.push_back(static_cast<int64_t>(size));
    }
  }
  return wick::interpolate(input, native);
}

Tensor pixel_shuffle(const Tensor& input, const PixelShuffleFuncOptions& options) {
  const int64_t r = options.upscale_factor();
  if (input.dim() < 3 || r < 1 || input.size(-3) % r != 0 || input.size(-3) / r % r != 0) {
    fail("pixel_shuffle", "expected [..., C r r, H, W] for r = ", r, ", got ", input.sizes());
  }
  const Tensor blocks = input.unflatten(-3, {input.size(-3) / r / r, r, r});  // [..., C, r, r, H, W]
  const Tensor pixels = blocks.transpose(-4, -2).transpose(-3, -2).transpose(-2, -1).clone(MemoryFormat::Contiguous);
  return wick::as_new_tensor(pixels.flatten(-4, -3).flatten(-2, -1).contiguous(input.suggest_memory_format()));
}

}  // namespace functional

void UpsampleImpl::pretty_print(std::ostream& stream) const {
  print(stream, "torch::nn::Upsample(");
  if (options.scale_factor()) print(stream, "scale_factor=", ArrayRef<double>(*options.scale_factor()), ", ");
  if (options.size()) print(stream, "size=", IntArrayRef(*options.size()), ", ");
  print(stream, "mode=", enumtype::get_enum_name(options.mode()), ")");
}

WICK_TORCH_PRINTS(MaxPool1d, pool_text(options), ", dilation=", options.dilation(), ", ceil_mode=", options.ceil_mode())
WICK_TORCH_PRINTS(MaxPool2d, pool_text(options), ", dilation=", options.dilation(), ", ceil_mode=", options.ceil_mode())
WICK_TORCH_PRINTS(AvgPool1d, pool_text(options))
WICK_TORCH_PRINTS(AvgPool2d, pool_text(options))
WICK_TORCH_PRINTS(AdaptiveAvgPool1d, "output_size=", options.output_size())
WICK_TORCH_PRINTS(AdaptiveAvgPool2d, "output_size=", options.output_size())
WICK_TORCH_PRINTS(AdaptiveMaxPool1d, "output_size=", options.output_size())
WICK_TORCH_PRINTS(AdaptiveMaxPool2d, "output_size=", options.output_size())
WICK_TORCH_PRINTS(Unfold, window_text(options))
WICK_TORCH_PRINTS(Fold, "output_size=", options.output_size(), ", ", window_text(options))
WICK_TORCH_PRINTS(PixelShuffle, "upscale_factor=", options.upscale_factor())
WICK_TORCH_PRINTS(ZeroPad1d, "padding=", options.padding())
WICK_TORCH_PRINTS(ZeroPad2d, "padding=", options.padding())
WICK_TORCH_PRINTS(ReflectionPad1d, "padding=", options.padding())
WICK_TORCH_PRINTS(ReflectionPad2d, "padding=", options.padding())
WICK_TORCH_PRINTS(ReplicationPad1d, "padding=", options.padding())
WICK_TORCH_PRINTS(ReplicationPad2d, "padding=", options.padding())
WICK_TORCH_PRINTS(ConstantPad1d, "padding=", options.padding(), ", value=", options.value())
WICK_TORCH_PRINTS(ConstantPad2d, "padding=", options.padding(), ", value=", options.value())

}  // namespace torch::nn
