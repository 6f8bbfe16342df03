// The convolution layers, on the steps of wick's own.
#include "torch/nn/modules/conv.h"

#include "bindings/torch/nn/layer.h"
#include "nn/steps.h"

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

template <size_t D, class Options>
Tensor transposed(const Tensor& input, const Tensor& weight, const Tensor& bias, const Options& options,
                  ExpandingArray<D> extra) {
  return (D == 1 ? wick::conv_transpose1d : wick::conv_transpose2d)(
      input, weight, bias, options.stride(), options.padding(), extra, options.groups(), options.dilation());
}

template <class Options>
constexpr bool kIsTransposed = requires(Options options) {
  options.output_padding();
};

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

}  // namespace

namespace functional {

Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options) {
  return wick::nn::convolve(input, weight, options.bias(), native<1>(options, kZeros));
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options) {
  return wick::nn::convolve(input, weight, options.bias(), native<2>(options, kZeros));
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const ConvTranspose1dFuncOptions& options) {
  return transposed(input, weight, options.bias(), options, options.output_padding());
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const ConvTranspose2dFuncOptions& options) {
  return transposed(input, weight, options.bias(), options, options.output_padding());
}

}  // namespace functional

template <size_t D, class Derived, class Options>
void ConvImplBase<D, Derived, Options>::reset() {
  int64_t first = options.in_channels();
  int64_t second = options.out_channels();
  if constexpr (!kIsTransposed<Options>) {
    native<D>(options, options.padding_mode());  // throws now what forward() would throw later
    std::swap(first, second);
  }
  const std::string layer = wick::concat(kIsTransposed<Options> ? "ConvTranspose" : "Conv", D, "d");
  const wick::Shape shape =
      wick::nn::conv_weight_shape(layer.c_str(), first, second, options.kernel_size(), D, options.groups());
  weight = this->register_parameter("weight", wick::empty(shape));
  bias = this->register_parameter("bias", options.bias() ? wick::empty(options.out_channels()) : Tensor());
  reset_parameters();
}

template <size_t D, class Derived, class Options>
void ConvImplBase<D, Derived, Options>::reset_parameters() {
  for (const Tensor& tensor : {weight, bias}) wick::nn::draw_by_fan_in(tensor, weight.sizes());
}

template <size_t D, class Derived, class Options>
void ConvImplBase<D, Derived, Options>::pretty_print(std::ostream& stream) const {
  print(stream, kIsTransposed<Options> ? "torch::nn::ConvTranspose" : "torch::nn::Conv", D, "d(", options.in_channels(),
        ", ", options.out_channels(), ", kernel_size=", options.kernel_size(), ", stride=", options.stride());
  if constexpr (kIsTransposed<Options>) {
    print_unless(stream, 0, "padding", options.padding());
  } else if (const auto* padding = std::get_if<ExpandingArray<D>>(&options.padding())) {
    print_unless(stream, 0, "padding", *padding);
  } else {
    print(stream, ", padding=", std::holds_alternative<enumtype::kSame>(options.padding()) ? "'same'" : "'valid'");
  }
  print_unless(stream, 1, "dilation", options.dilation());
  if constexpr (kIsTransposed<Options>) print_unless(stream, 0, "output_padding", options.output_padding());
  if (options.groups() != 1) print(stream, ", groups=", options.groups());
  if (!options.bias()) print(stream, ", bias=false");
  if (options.padding_mode().index() != 0)
    print(stream, ", padding_mode=", enumtype::get_enum_name(options.padding_mode()));
  print(stream, ")");
}

template <size_t D, class Derived>
Tensor ConvNdImpl<D, Derived>::forward(const Tensor& input) {
  return wick::nn::convolve(input, this->weight, this->bias, native<D>(this->options, this->options.padding_mode()));
}

template <size_t D, class Derived>
Tensor ConvTransposeNdImpl<D, Derived>::forward(const Tensor& input, const std::optional<IntArrayRef>& output_size) {
  const ConvTransposeOptions<D>& given = this->options;
  return transposed(input, this->weight, this->bias, given,
                    output_size ? padding_for(*output_size, input, given) : given.output_padding());
}

template class ConvImplBase<1, Conv1dImpl, Conv1dOptions>;
template class ConvImplBase<2, Conv2dImpl, Conv2dOptions>;
template class ConvImplBase<1, ConvTranspose1dImpl, ConvTranspose1dOptions>;
template class ConvImplBase<2, ConvTranspose2dImpl, ConvTranspose2dOptions>;
template class ConvNdImpl<1, Conv1dImpl>;
template class ConvNdImpl<2, Conv2dImpl>;
template class ConvTransposeNdImpl<1, ConvTranspose1dImpl>;
template class ConvTransposeNdImpl<2, ConvTranspose2dImpl>;

}  // namespace torch::nn
