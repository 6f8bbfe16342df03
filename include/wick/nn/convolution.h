// The convolution layers, with PyTorch's parameter names, defaults and initialization.
#pragma once

#include <cstdint>
#include <string>

#include "wick/nn/module.h"

namespace wick::nn {

/// The options of Conv1d and Conv2d.
struct ConvOptions {
  Shape stride = 1;
  Shape padding = 0;
  Shape dilation = 1;
  int64_t groups = 1;
  bool bias = true;
  std::string padding_mode = "zeros";  ///< Or reflect, replicate or circular.
  bool same_padding = false;           ///< PyTorch's padding="same": the result has the input's size.
};

/// What Conv1d and Conv2d share.
class Conv : public Layer {
 public:
  Tensor forward(const Tensor& input) override;

  const Tensor weight;  ///< [out_channels, in_channels / groups, kernel sizes...]
  const Tensor bias;    ///< [out_channels], or undefined

 protected:
  Conv(int dims, int64_t in_channels, int64_t out_channels, const Shape& kernel_size, ConvOptions options);

 private:
  ConvOptions options_;
};

/// conv1d() with a learned weight and bias.
class Conv1d : public Conv {
 public:
  Conv1d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size, const ConvOptions& options = {})
      : Conv(1, in_channels, out_channels, kernel_size, options) {}
};

/// conv2d() with a learned weight and bias.
class Conv2d : public Conv {
 public:
  Conv2d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size, const ConvOptions& options = {})
      : Conv(2, in_channels, out_channels, kernel_size, options) {}
};

/// The options of ConvTranspose2d.
struct ConvTransposeOptions {
  Shape stride = 1;
  Shape padding = 0;
  Shape output_padding = 0;
  int64_t groups = 1;
  bool bias = true;
  Shape dilation = 1;
};

/// conv_transpose2d() with a learned weight and bias.
class ConvTranspose2d : public Layer {
 public:
  ConvTranspose2d(int64_t in_channels, int64_t out_channels, const Shape& kernel_size,
                  const ConvTransposeOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor weight;  ///< [in_channels, out_channels / groups, kernel sizes...]
  const Tensor bias;    ///< [out_channels], or undefined

 private:
  ConvTransposeOptions options_;
};

}  // namespace wick::nn
