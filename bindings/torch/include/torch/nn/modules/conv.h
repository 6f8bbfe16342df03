// Convolutions and transposed convolutions over one or two dimensions.
#pragma once

#include <initializer_list>

#include "torch/detail/layer.h"

namespace torch::detail {
template <size_t D>
using ConvPadding = std::variant<ExpandingArray<D>, enumtype::kValid, enumtype::kSame>;
using ConvPaddingMode = std::variant<enumtype::kZeros, enumtype::kReflect, enumtype::kReplicate, enumtype::kCircular>;
}  // namespace torch::detail

namespace torch::nn {

/// The shape of a convolution module over D dimensions.
template <size_t D>
struct ConvOptions {
  using padding_t = detail::ConvPadding<D>;
  using padding_mode_t = detail::ConvPaddingMode;

  ConvOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}
  ConvOptions& padding(std::initializer_list<int64_t> sizes) { return padding(ExpandingArray<D>(sizes)); }
  TORCH_ARG(int64_t, in_channels);
  TORCH_ARG(int64_t, out_channels);
  TORCH_ARG(ExpandingArray<D>, kernel_size);
  TORCH_ARG(ExpandingArray<D>, stride) = 1;
  TORCH_ARG(padding_t, padding) = 0;
  TORCH_ARG(ExpandingArray<D>, dilation) = 1;
  TORCH_ARG(int64_t, groups) = 1;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(padding_mode_t, padding_mode) = kZeros;
};
using Conv1dOptions = ConvOptions<1>;
using Conv2dOptions = ConvOptions<2>;

/// The same for a transposed one, which adds `output_padding`.
template <size_t D>
struct ConvTransposeOptions {
  /// Zeros are the only padding that a transposed convolution has.
  using padding_mode_t = std::variant<enumtype::kZeros>;

  ConvTransposeOptions(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size)
      : in_channels_(in_channels), out_channels_(out_channels), kernel_size_(kernel_size) {}
  TORCH_ARG(int64_t, in_channels);
  TORCH_ARG(int64_t, out_channels);
  TORCH_ARG(ExpandingArray<D>, kernel_size);
  TORCH_ARG(ExpandingArray<D>, stride) = 1;
  TORCH_ARG(ExpandingArray<D>, padding) = 0;
  TORCH_ARG(ExpandingArray<D>, output_padding) = 0;
  TORCH_ARG(int64_t, groups) = 1;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(ExpandingArray<D>, dilation) = 1;
  TORCH_ARG(padding_mode_t, padding_mode) = kZeros;
};
using ConvTranspose1dOptions = ConvTransposeOptions<1>;
using ConvTranspose2dOptions = ConvTransposeOptions<2>;

namespace functional {

/// For functional::conv1d() and conv2d(), where the weight gives the channels and the kernel's size.
template <size_t D>
struct ConvFuncOptions {
  using padding_t = detail::ConvPadding<D>;

  ConvFuncOptions& padding(std::initializer_list<int64_t> sizes) { return padding(ExpandingArray<D>(sizes)); }
  TORCH_ARG(Tensor, bias);
  TORCH_ARG(ExpandingArray<D>, stride) = 1;
  TORCH_ARG(padding_t, padding) = 0;
  TORCH_ARG(ExpandingArray<D>, dilation) = 1;
  TORCH_ARG(int64_t, groups) = 1;
};
using Conv1dFuncOptions = ConvFuncOptions<1>;
using Conv2dFuncOptions = ConvFuncOptions<2>;

/// The same for functional::conv_transpose1d() and conv_transpose2d().
template <size_t D>
struct ConvTransposeFuncOptions {
  TORCH_ARG(Tensor, bias);
  TORCH_ARG(ExpandingArray<D>, stride) = 1;
  TORCH_ARG(ExpandingArray<D>, padding) = 0;
  TORCH_ARG(ExpandingArray<D>, output_padding) = 0;
  TORCH_ARG(int64_t, groups) = 1;
  TORCH_ARG(ExpandingArray<D>, dilation) = 1;
};
using ConvTranspose1dFuncOptions = ConvTransposeFuncOptions<1>;
using ConvTranspose2dFuncOptions = ConvTransposeFuncOptions<2>;

/// The convolutions with a weight of the caller's. The bias is among the options.
Tensor conv1d(const Tensor& input, const Tensor& weight, const Conv1dFuncOptions& options = {});
Tensor conv2d(const Tensor& input, const Tensor& weight, const Conv2dFuncOptions& options = {});
Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const ConvTranspose1dFuncOptions& options = {});
Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const ConvTranspose2dFuncOptions& options = {});

}  // namespace functional

/// What all four layers share.
template <size_t D, class Derived, class Options>
class ConvImplBase : public Cloneable<Derived> {
 public:
  ConvImplBase(int64_t in_channels, int64_t out_channels, ExpandingArray<D> kernel_size)
      : ConvImplBase(Options(in_channels, out_channels, kernel_size)) {}
  explicit ConvImplBase(const Options& given) : options(given) { ConvImplBase::reset(); }

  void reset() override;
  void reset_parameters();
  void pretty_print(std::ostream& stream) const override;

  Options options;
  Tensor weight;  ///< [out_channels, in_channels / groups, kernel sizes...], with the channels swapped if transposed
  Tensor bias;
};

/// Conv1d and Conv2d.
template <size_t D, class Derived>
class ConvNdImpl : public ConvImplBase<D, Derived, ConvOptions<D>> {
 public:
  using ConvImplBase<D, Derived, ConvOptions<D>>::ConvImplBase;
  Tensor forward(const Tensor& input);
};

/// ConvTranspose1d and ConvTranspose2d.
template <size_t D, class Derived>
class ConvTransposeNdImpl : public ConvImplBase<D, Derived, ConvTransposeOptions<D>> {
 public:
  using ConvImplBase<D, Derived, ConvTransposeOptions<D>>::ConvImplBase;
  /// `output_size` takes the place of the output_padding.
  Tensor forward(const Tensor& input, const std::optional<IntArrayRef>& output_size = {});

 protected:
  FORWARD_HAS_DEFAULT_ARGS({1, AnyValue(std::optional<IntArrayRef>())})
};

/// The modules, each with a learned weight and bias.
WICK_TORCH_VARIANT(Conv1d, ConvNdImpl, 1);
WICK_TORCH_VARIANT(Conv2d, ConvNdImpl, 2);
WICK_TORCH_VARIANT(ConvTranspose1d, ConvTransposeNdImpl, 1);
WICK_TORCH_VARIANT(ConvTranspose2d, ConvTransposeNdImpl, 2);

}  // namespace torch::nn
