// The ops of ops/spatial.h as layers.
#pragma once

#include <utility>

#include "wick/nn/module.h"

namespace wick::nn {

/// The options of MaxPool1d and MaxPool2d.
struct MaxPoolOptions {
  Shape stride{};          ///< The step between windows. Empty stands for the kernel's size.
  Shape padding = 0;       ///< Added on both sides. It never wins.
  Shape dilation = 1;      ///< The step between the elements of a window.
  bool ceil_mode = false;  ///< Whether the last window may hang over the end.
};

/// The options of AvgPool1d and AvgPool2d.
struct AvgPoolOptions {
  Shape stride{};                 ///< The step between windows. Empty stands for the kernel's size.
  Shape padding = 0;              ///< Zeros on both sides.
  bool ceil_mode = false;         ///< Whether the last window may hang over the end.
  bool count_include_pad = true;  ///< Whether those zeros count in the divisor.
};

/// max_pool1d().
class MaxPool1d : public Layer {
 public:
  /// Windows of this length along L of [N, C, L].
  explicit MaxPool1d(const Shape& kernel_size, const MaxPoolOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& input) override {
    return max_pool1d(input, kernel_size_, options_.stride, options_.padding, options_.dilation, options_.ceil_mode);
  }

 private:
  Shape kernel_size_;
  MaxPoolOptions options_;
};

/// max_pool2d().
class MaxPool2d : public Layer {
 public:
  /// Windows over [N, C, H, W]. `kernel_size` is one number, or the height and the width.
  explicit MaxPool2d(const Shape& kernel_size, const MaxPoolOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& input) override {
    return max_pool2d(input, kernel_size_, options_.stride, options_.padding, options_.dilation, options_.ceil_mode);
  }

 private:
  Shape kernel_size_;
  MaxPoolOptions options_;
};

/// avg_pool1d().
class AvgPool1d : public Layer {
 public:
  /// Windows of this length along L of [N, C, L].
  explicit AvgPool1d(const Shape& kernel_size, const AvgPoolOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& input) override {
    return avg_pool1d(input, kernel_size_, options_.stride, options_.padding, options_.ceil_mode,
                      options_.count_include_pad);
  }

 private:
  Shape kernel_size_;
  AvgPoolOptions options_;
};

/// avg_pool2d().
class AvgPool2d : public Layer {
 public:
  /// Windows over [N, C, H, W]. `kernel_size` is one number, or the height and the width.
  explicit AvgPool2d(const Shape& kernel_size, const AvgPoolOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& input) override {
    return avg_pool2d(input, kernel_size_, options_.stride, options_.padding, options_.ceil_mode,
                      options_.count_include_pad);
  }

 private:
  Shape kernel_size_;
  AvgPoolOptions options_;
};

/// adaptive_avg_pool1d().
class AdaptiveAvgPool1d : public Layer {
 public:
  /// Gives [N, C, output_size], whatever the input's length.
  explicit AdaptiveAvgPool1d(const Shape& output_size) : output_size_(output_size) {}
  Tensor forward(const Tensor& input) override { return adaptive_avg_pool1d(input, output_size_); }

 private:
  Shape output_size_;
};

/// adaptive_avg_pool2d().
class AdaptiveAvgPool2d : public Layer {
 public:
  /// `output_size` is one number, or the height and the width, of the result.
  explicit AdaptiveAvgPool2d(const Shape& output_size) : output_size_(output_size) {}
  Tensor forward(const Tensor& input) override { return adaptive_avg_pool2d(input, output_size_); }

 private:
  Shape output_size_;
};

/// adaptive_max_pool2d().
class AdaptiveMaxPool2d : public Layer {
 public:
  /// `output_size` is one number, or the height and the width, of the result.
  explicit AdaptiveMaxPool2d(const Shape& output_size) : output_size_(output_size) {}
  Tensor forward(const Tensor& input) override { return adaptive_max_pool2d(input, output_size_); }

 private:
  Shape output_size_;
};

/// unfold().
class Unfold : public Layer {
 public:
  /// Windows over [N, C, H, W]. `kernel_size` is one number, or the height and the width.
  explicit Unfold(const Shape& kernel_size, const WindowOptions& options = {})
      : kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& input) override { return unfold(input, kernel_size_, options_); }

 private:
  Shape kernel_size_;
  WindowOptions options_;
};

/// fold().
class Fold : public Layer {
 public:
  /// `output_size` is that of the images, and the rest is as in the Unfold that made the columns.
  Fold(const Shape& output_size, const Shape& kernel_size, const WindowOptions& options = {})
      : output_size_(output_size), kernel_size_(kernel_size), options_(options) {}
  Tensor forward(const Tensor& input) override { return fold(input, output_size_, kernel_size_, options_); }

 private:
  Shape output_size_;
  Shape kernel_size_;
  WindowOptions options_;
};

/// interpolate().
class Upsample : public Layer {
 public:
  /// The options must give one of `size` and `scale_factor`.
  explicit Upsample(InterpolateOptions options) : options_(std::move(options)) {}
  Tensor forward(const Tensor& input) override { return interpolate(input, options_); }

 private:
  InterpolateOptions options_;
};

}  // namespace wick::nn
