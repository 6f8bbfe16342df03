// Where the windows of a convolution or a pool lie: the attributes that these operators share, and their arithmetic.
#pragma once

#include <vector>

#include "onnx/operator.h"

namespace wick::onnx {

// Along one spatial dimension, tap k of window i lies at i * stride + k * dilation - before.
struct WindowAxis {
  int64_t size = 0;  // of the image
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;  // negative only in a transposed convolution, whose image may go on past the last window
  int64_t windows = 0;

  // From a window's first tap to its last, both included.
  int64_t reach() const { return (kernel - 1) * dilation + 1; }
  // From the first window's first tap to the last window's last.
  int64_t extent() const { return (windows - 1) * stride + reach(); }
  // The int64 place of each tap in the image, as [windows, kernel]. Those in the padding lie outside [0, size).
  Tensor places(Device device) const;
};

using WindowAxes = std::vector<WindowAxis>;

// One field of each axis, such as `each(axes, &WindowAxis::stride)`.
Shape each(const WindowAxes& axes, int64_t WindowAxis::*field);

class Windows {
 public:
  enum Kind : uint8_t { kConvolution, kPool, kTransposed };

  // Reads kernel_shape, strides, dilations, pads and auto_pad. A pool also has ceil_mode, and a transposed convolution
  // output_padding and output_shape.
  explicit Windows(Setup& node, Kind kind = kConvolution);

  Shape strides(size_t dims) const;
  Shape dilations(size_t dims) const;

  // The windows over an image [N, C, ...]. The kernel has the sizes of `weight` [_, _, ...], or else of kernel_shape.
  WindowAxes over(const Shape& image, const Shape& weight = {}) const;
  // The reverse: the image from which such windows give `input`.
  WindowAxes under(const Shape& input, const Shape& weight = {}) const;

 private:
  enum AutoPad : uint8_t { kNotSet, kSameUpper, kSameLower, kValid };

  WindowAxes axes_of(const Shape& input, const Shape& weight) const;

  std::vector<int64_t> kernel_, strides_, dilations_, pads_, output_padding_, output_shape_;
  AutoPad auto_pad_;
  bool ceil_mode_ = false;
};

// `x` with `value` around dimension `dim`, or cut where a count is negative. Counts of 0 give `x` itself.
Tensor pad_along(const Tensor& x, int64_t dim, int64_t before, int64_t after, Scalar value = 0);

// `x` with dimension `dim` replaced by [windows, kernel]: what each tap sees, which is 0 in the padding.
Tensor gather_taps(const Tensor& x, int64_t dim, const WindowAxis& axis);

// Its transpose, which adds such taps up into the image.
Tensor scatter_taps(const Tensor& taps, int64_t dim, const WindowAxis& axis);

}  // namespace wick::onnx
