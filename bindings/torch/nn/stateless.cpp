// What the layers without weights have beside their row in a header: how they print, and the options of resizing.
#include "bindings/torch/nn/layer.h"
#include "torch/nn/modules.h"

namespace torch::nn {
namespace {

const char* inplace_text(bool inplace, bool first) { return !inplace ? "" : first ? "inplace=true" : ", inplace=true"; }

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

DropoutOptions::DropoutOptions(double p) : p_(p) { wick::check_probability("Dropout", "the probability", p); }

Tensor functional::interpolate(const Tensor& input, const InterpolateFuncOptions& options) {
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
WICK_TORCH_PRINTS(ReLU, inplace_text(options.inplace(), true))
WICK_TORCH_PRINTS(ReLU6, inplace_text(options.inplace(), true))
WICK_TORCH_PRINTS(SELU, inplace_text(options.inplace(), true))
WICK_TORCH_PRINTS(LeakyReLU, "negative_slope=", options.negative_slope(), inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(ELU, "alpha=", options.alpha(), inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(CELU, "alpha=", options.alpha(), inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(GELU, "")
WICK_TORCH_PRINTS(GLU, "dim=", options.dim())
WICK_TORCH_PRINTS(Hardtanh, "min_val=", options.min_val(), ", max_val=", options.max_val(),
                  inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(Softplus, "beta=", options.beta(), ", threshold=", options.threshold())
WICK_TORCH_PRINTS(Threshold, "threshold=", options.threshold(), ", value=", options.value(),
                  inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(Softmax, "dim=", options.dim())
WICK_TORCH_PRINTS(Softmin, "dim=", options.dim())
WICK_TORCH_PRINTS(LogSoftmax, "dim=", options.dim())
WICK_TORCH_PRINTS(Sigmoid, "")
WICK_TORCH_PRINTS(Tanh, "")
WICK_TORCH_PRINTS(SiLU, "")
WICK_TORCH_PRINTS(Mish, "")
WICK_TORCH_PRINTS(LogSigmoid, "")
WICK_TORCH_PRINTS(Softsign, "")
WICK_TORCH_PRINTS(Tanhshrink, "")
WICK_TORCH_PRINTS(PReLU, "num_parameters=", options.num_parameters())
WICK_TORCH_PRINTS(Dropout, "p=", options.p(), ", inplace=", options.inplace())
WICK_TORCH_PRINTS(Dropout2d, "p=", options.p(), ", inplace=", options.inplace())
WICK_TORCH_PRINTS(L1Loss, "")
WICK_TORCH_PRINTS(MSELoss, "")
WICK_TORCH_PRINTS(SmoothL1Loss, "")
WICK_TORCH_PRINTS(HuberLoss, "")
WICK_TORCH_PRINTS(KLDivLoss, "")
WICK_TORCH_PRINTS(BCELoss, "")
WICK_TORCH_PRINTS(BCEWithLogitsLoss, "")
WICK_TORCH_PRINTS(NLLLoss, "")
WICK_TORCH_PRINTS(CrossEntropyLoss, "")
WICK_TORCH_PRINTS(TripletMarginLoss, "margin=", options.margin(), ", p=", options.p(), ", eps=", options.eps(),
                  ", swap=", options.swap())
WICK_TORCH_PRINTS(CosineSimilarity, "dim=", options.dim(), ", eps=", options.eps())
WICK_TORCH_PRINTS(PairwiseDistance, "p=", options.p(), ", eps=", options.eps(), ", keepdim=", options.keepdim())

}  // namespace torch::nn
