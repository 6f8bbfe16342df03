// The convolution layers, with PyTorch's parameter names, defaults and initialization.
#pragma once

#include <cstdint>
#include <string>

#include "wick/nn/module.h"

namespace wick::nn {

/// The options of Conv1d and Conv2d.
struct ConvOptions {
  Shape stride = 1;                    ///< The step between windows: one number, or one for each dimension.
  Shape padding = 0;                   ///< Added on both sides.
  Shape dilation = 1;                  ///< The step between the kernel's taps.
  int64_t groups = 1;                  ///< The channels form so many groups, which do not mix.
  bool bias = true;                    ///< Whether to add a learned bias.
  std::string padding_mode = "zeros";  ///< Or reflect, replicate or circular.
  bool same_padding = false;           ///< PyTorch's padding="same": the result has the input's size.
};

/// What Conv1d and Conv2d share.
class Conv : public Layer {
 public:
  Tensor forward(const Tensor& input) override;
  /// Those that it was made with, with a stride, a padding and a dilation for each dimension.
  const ConvOptions& options() const { return options_; }

  const Tensor weight;  ///< [out_channels, in_channels / groups, kernel sizes...]
  const Tensor bias;    ///< [out_channels], or undefined

 protected:
  /// `dims` is the number of spatial dimensions: 1 or 2.
  Conv(int dims, int64_t in_channels, int64_t out_channels, const Shape& kernel_size, ConvOptions options);

 private:
  ConvOptions options_;
};

/// conv1d() with a learned weight and bias.
class Conv1d : public Conv {
 public:
  /// For inputs [N, in_channels, L].
  Conv1d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size, const ConvOptions& options = {})
      : Conv(1, in_channels, out_channels, kernel_size, options) {}
};

/// conv2d() with a learned weight and bias.
class Conv2d : public Conv {
 public:
  /// For inputs [N, in_channels, H, W]. `kernel_size` is one number, or the height and the width.
  Conv2d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size, const ConvOptions& options = {})
      : Conv(2, in_channels, out_channels, kernel_size, options) {}
};

/// The options of ConvTranspose2d.
struct ConvTransposeOptions {
  Shape stride = 1;          ///< The factor by which the image grows: one number, or two.
  Shape padding = 0;         ///< Cut from both sides of the result.
  Shape output_padding = 0;  ///< Added at the end of each dimension of the result.
  int64_t groups = 1;        ///< The channels form so many groups, which do not mix.
  bool bias = true;          ///< Whether to add a learned bias.
  Shape dilation = 1;        ///< The step between the kernel's taps.
};

/// conv_transpose2d() with a learned weight and bias.
class ConvTranspose2d : public Layer {
 public:
  /// For inputs [N, in_channels, H, W]. `kernel_size` is one number, or the height and the width.
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size,
                  const ConvTransposeOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor weight;  ///< [in_channels, out_channels / groups, kernel sizes...]
  const Tensor bias;    ///< [out_channels], or undefined

 private:
  ConvTransposeOptions options_;
};

}  // namespace wick::nn
