// The convolution layers, on the steps of wick's own.
#include "torch/nn/modules/conv.h"

#include "bindings/torch/nn/layer.h"
#include "nn/convolve.h"

namespace torch::nn {
namespace {

template <size_t D, class Options>
wick::nn::ConvOptions native(const Options& options, const detail::ConvPaddingMode& mode) {
  const auto* padding = std::get_if<ExpandingArray<D>>(&options.padding());
  return wick::nn::checked_conv_options({.stride = options.stride(),
                                         .padding = padding != nullptr ? *padding : ExpandingArray<D>(0),
                                         .dilation = options.dilation(),
                                         .groups = options.groups(),
                                         .padding_mode = detail::text_of(mode),
                                         .same_padding = std::holds_alternative<enumtype::kSame>(options.padding())},
                                        D);
}

// One dimension is a single row of two.
template <size_t D>
Tensor transposed(const Tensor& input, const Tensor& weight, const functional::ConvTransposeFuncOptions<D>& options) {
  if constexpr (D == 2) {
    return wick::conv_transpose2d(input, weight, options.bias(), options.stride(), options.padding(),
                                  options.output_padding(), options.groups(), options.dilation());
  } else {
    if (input.dim() < 2 || input.dim() > 3 || weight.dim() != 3) {
      fail("conv_transpose1d", "expected an input of 2 or 3 dimensions and a weight of 3, got ", input.sizes(), " and ",
           weight.sizes());
    }
    return wick::conv_transpose2d(input.unsqueeze(-2), weight.unsqueeze(-2), options.bias(),
                                  {1, options.stride()->front()}, {0, options.padding()->front()},
                                  {0, options.output_padding()->front()}, options.groups(),
                                  {1, options.dilation()->front()})
        .squeeze(-2);
  }
}

// The output_padding that leads to the size that is wanted.
template <size_t D>
ExpandingArray<D> padding_for(IntArrayRef wanted, const Tensor& input, const ConvTransposeOptions<D>& options) {
  if (wanted.size() != D && std::ssize(wanted) != input.dim()) {
    fail("ConvTranspose", "the output_size ", wick::Shape(wanted.vec()), " does not suit the input ", input.sizes());
  }
  ExpandingArray<D> padding = 0;
  for (size_t d = 0; d < D; ++d) {
    const int64_t stride = options.stride()->at(d);
    const int64_t least = (input.size(static_cast<int64_t>(d - D)) - 1) * stride - 2 * options.padding()->at(d) +
                          options.dilation()->at(d) * (options.kernel_size()->at(d) - 1) + 1;
    const int64_t size = wanted[wanted.size() - D + d];
    if (size < least || size >= least + stride) {
      fail("ConvTranspose", "the input ", input.sizes(), " gives a size from ", least, " to ", least + stride - 1,
           ", not ", size);
    }
    padding->at(d) = size - least;
  }
  return padding;
}

template <size_t D>
void print_unless(std::ostream& stream, int64_t usual, const char* name, const ExpandingArray<D>& values) {
  if (*values != *ExpandingArray<D>(usual)) print(stream, ", ", name, "=", values);
}

template <size_t D, class Options>
void print_start(std::ostream& stream, const char* name, const Options& options) {
  print(stream, "torch::nn::", name, D, "d(", options.in_channels(), ", ", options.out_channels(),
        ", kernel_size=", options.kernel_size(), ", stride=", options.stride());
}

template <class Options>
void print_end(std::ostream& stream, const Options& options) {
  if (options.groups() != 1) print(stream, ", groups=", options.groups());
  if (!options.bias()) print(stream, ", bias=false");
  if (options.padding_mode().index() != 0) {
    print(stream, ", padding_mode=", enumtype::get_enum_name(options.padding_mode()));
  }
  print(stream, ")");
}

}  // namespace

namespace functional {

Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options) {
  return wick::nn::convolve(input, weight, options.bias(), native<1>(options, kZeros));
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options) {
  return wick::nn::convolve(input, weight, options.bias(), native<2>(options, kZeros));
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const ConvTranspose1dFuncOptions& options) {
  return transposed(input, weight, options);
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const ConvTranspose2dFuncOptions& options) {
  return transposed(input, weight, options);
}

}  // namespace functional

template <size_t D, class Derived>
ConvNdImpl<D, Derived>::ConvNdImpl(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size)
    : ConvNdImpl(ConvOptions<D>(in_channels, out_channels, kernel_size)) {}

template <size_t D, class Derived>
ConvNdImpl<D, Derived>::ConvNdImpl(const ConvOptions<D>& given) : options(given) {
  ConvNdImpl::reset();
}

template <size_t D, class Derived>
void ConvNdImpl<D, Derived>::reset() {
  native<D>(options, options.padding_mode());  // throws now what forward() would throw later
  weight = this->register_parameter("weight", wick::empty(wick::nn::conv_weight_shape(
                                                  D == 1 ? "Conv1d" : "Conv2d", options.out_channels(),
                                                  options.in_channels(), options.kernel_size(), D, options.groups())));
  bias = this->register_parameter("bias", options.bias() ? wick::empty(options.out_channels()) : Tensor());
  reset_parameters();
}

template <size_t D, class Derived>
void ConvNdImpl<D, Derived>::reset_parameters() {
  draw_by_fan_in(weight, bias);
}

template <size_t D, class Derived>
Tensor ConvNdImpl<D, Derived>::forward(const Tensor& input) {
  return wick::nn::convolve(input, weight, bias, native<D>(options, options.padding_mode()));
}

template <size_t D, class Derived>
void ConvNdImpl<D, Derived>::pretty_print(std::ostream& stream) const {
  print_start<D>(stream, "Conv", options);
  if (const auto* padding = std::get_if<ExpandingArray<D>>(&options.padding())) {
    print_unless(stream, 0, "padding", *padding);
  } else {
    print(stream, ", padding=", std::holds_alternative<enumtype::kSame>(options.padding()) ? "'same'" : "'valid'");
  }
  print_unless(stream, 1, "dilation", options.dilation());
  print_end(stream, options);
}

template <size_t D, class Derived>
ConvTransposeNdImpl<D, Derived>::ConvTransposeNdImpl(int64_t in_channels, int64_t out_channels,
                                                     ExpandingArray<D> kernel_size)
    : ConvTransposeNdImpl(ConvTransposeOptions<D>(in_channels, out_channels, kernel_size)) {}

template <size_t D, class Derived>
ConvTransposeNdImpl<D, Derived>::ConvTransposeNdImpl(const ConvTransposeOptions<D>& given) : options(given) {
  ConvTransposeNdImpl::reset();
}

template <size_t D, class Derived>
void ConvTransposeNdImpl<D, Derived>::reset() {
  weight = this->register_parameter("weight", wick::empty(wick::nn::conv_weight_shape(
                                                  D == 1 ? "ConvTranspose1d" : "ConvTranspose2d", options.in_channels(),
                                                  options.out_channels(), options.kernel_size(), D, options.groups())));
  bias = this->register_parameter("bias", options.bias() ? wick::empty(options.out_channels()) : Tensor());
  reset_parameters();
}

template <size_t D, class Derived>
void ConvTransposeNdImpl<D, Derived>::reset_parameters() {
  draw_by_fan_in(weight, bias);
}

template <size_t D, class Derived>
Tensor ConvTransposeNdImpl<D, Derived>::forward(const Tensor& input, const std::optional<IntArrayRef>& output_size) {
  return transposed(
      input, weight,
      functional::ConvTransposeFuncOptions<D>()
          .bias(bias)
          .stride(options.stride())
          .padding(options.padding())
          .output_padding(output_size ? padding_for(*output_size, input, options) : options.output_padding())
          .groups(options.groups())
          .dilation(options.dilation()));
}

template <size_t D, class Derived>
void ConvTransposeNdImpl<D, Derived>::pretty_print(std::ostream& stream) const {
  print_start<D>(stream, "ConvTranspose", options);
  print_unless(stream, 0, "padding", options.padding());
  print_unless(stream, 1, "dilation", options.dilation());
  print_unless(stream, 0, "output_padding", options.output_padding());
  print_end(stream, options);
}

template class ConvNdImpl<1, Conv1dImpl>;
template class ConvNdImpl<2, Conv2dImpl>;
template class ConvTransposeNdImpl<1, ConvTranspose1dImpl>;
template class ConvTransposeNdImpl<2, ConvTranspose2dImpl>;

}  // namespace torch::nn
