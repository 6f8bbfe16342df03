// What follows a convolution or a product with a constant weight, and can be done in its weight, bias and epilogue.
#pragma once

#include "onnx/plan/rewriter.h"
#include "wick/packed.h"

namespace wick::onnx {

// Where a layer's result has its channels.
struct Channels {
  int64_t count = 0;
  size_t from_end = 0;  // 0 for the last dimension
  size_t rank = 0;      // of the result, or 0 if it may be any
};

// A layer's sums s become `epilogue(scale * s + shift)`, with a scale and a shift for each channel.
class Tail {
 public:
  Tail(const Rewriter& graph, Node& layer, const Channels& channels);

  // A constant's value for each channel, if it is finite and varies along nothing else.
  std::optional<std::vector<double>> by_channel(ValueId id);
  // The same for a list, such as a convolution's bias.
  std::optional<std::vector<double>> listed(ValueId id) const;
  void multiply(const std::vector<double>& factors);
  void add(const std::vector<double>& terms, double factor = 1);

  // Takes in the batch norms and the arithmetic with constants that follow.
  void take_affine();
  // And then an activation and a residual, in either order.
  void take_epilogue();
  // Or an activation alone.
  bool take_activation();

  // Reads the weight, whose first dimension is the channels, with the scale folded in.
  WeightReader reader(std::function<Tensor()> read) const;
  Tensor scale() const;
  Tensor bias() const;

  Pattern pattern;
  PackedEpilogue epilogue;
  ValueId residual = kNoValue;

 private:
  bool take_batch_norm(const Node& node);
  bool take_arithmetic(const Node& node);
  bool take_residual();

  const Rewriter& graph_;
  Channels channels_;
  std::vector<double> scale_;
  std::vector<double> shift_;
};

// A residual in the shape of a layer's result, or nothing if it does not fit. An undefined one fits.
std::optional<Tensor> fit_residual(const Tensor& residual, const Shape& result);

}  // namespace wick::onnx
