// A convolution and the batch norm after it, which predict as one packed layer.
#pragma once

#include <memory>

#include "wick/nn/module.h"

namespace wick::nn {

/// Calls layers that a network holds. In eval() mode with gradients off, it keeps a PackedConv2d of them, and packs
/// anew when a weight has changed. Threads may share one.
class FoldedConv {
 public:
  /// It holds nothing until it is called.
  FoldedConv();

  /// relu(norm(conv(x)) + residual), in which the norm, the residual and the ReLU are each optional. Whatever has taken
  /// the place of a plain Conv2d or BatchNorm2d, such as LoRA, is simply called.
  Tensor operator()(Layer& conv, Layer* norm, const Tensor& x, strict::Bool rectifies,
                    const Tensor& residual = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace wick::nn
