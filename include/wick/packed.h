// Convolutions and linear layers for inference, whose weights are packed once for the kernel that reads them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "wick/epilogue.h"
#include "wick/tensor.h"

namespace wick {

/// Gives a float32 weight whenever a layer needs to pack it, so that the layer need not keep the unpacked one.
using WeightReader = std::function<Tensor()>;

/// The options of PackedConv2d. A list has an entry for the rows and one for the columns, or one for both.
struct PackedConvOptions {
  Shape stride = 1;           ///< As in conv2d().
  Shape dilation = 1;         ///< As in conv2d().
  int64_t groups = 1;         ///< As in conv2d().
  PackedEpilogue epilogue{};  ///< What follows the convolution.
  bool winograd = false;      ///< Whether it may use Winograd's algorithm: see WinogradGuard.
};

/// The zeros around an image.
struct Margins {
  int64_t top = 0;     ///< Rows above.
  int64_t left = 0;    ///< Columns before.
  int64_t bottom = 0;  ///< Rows below.
  int64_t right = 0;   ///< Columns after.
};

class PackedLayer;

/// conv2d() in float32 with a weight that does not change. It records no gradients. Threads may share one, and copies
/// share their packed weights.
class PackedConv2d {
 public:
  /// `weight` gives [out channels, in channels / groups, rows, columns], of the shape `weight_shape`, at the first
  /// call. `bias` may be undefined.
  PackedConv2d(WeightReader weight, const Shape& weight_shape, const Tensor& bias, const PackedConvOptions& options);

  /// Takes [N, C, H, W], at best channels-last, and gives channels-last. A residual has the result's shape.
  Tensor operator()(const Tensor& input, const Margins& padding, const Tensor& residual = {}) const;

 private:
  std::shared_ptr<PackedLayer> layer_;
};

/// linear() in the same way.
class PackedLinear {
 public:
  /// `weight` gives [out features, in features], with any strides, at the first call.
  PackedLinear(WeightReader weight, const Shape& weight_shape, const Tensor& bias, const PackedEpilogue& epilogue = {});

  /// Takes [..., in features]. A residual has the result's shape.
  Tensor operator()(const Tensor& input, const Tensor& residual = {}) const;

 private:
  std::shared_ptr<PackedLayer> layer_;
};

}  // namespace wick
