// The gradient of ReLU, which the fused linear layer shares.
#pragma once

#include "wick/tensor.h"

namespace wick {

// dy * scale where the output y is positive, and 0 elsewhere.
Tensor relu_backward(const Tensor& dy, const Tensor& y, double scale);

}  // namespace wick
