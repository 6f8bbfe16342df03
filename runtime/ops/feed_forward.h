// A transformer's feed-forward block as one op, so that its products can skip what the ReLU made zero.
#pragma once

#include "wick/tensor.h"

namespace wick {

// The parameters of linear(). The bias may be undefined.
struct Projection {
  Tensor weight;
  Tensor bias;
};

// residual + dropout(narrow(dropout(relu(widen(input))))), with the masks that two calls of linear() would draw. The
// residual has the result's shape.
Tensor relu_feed_forward(const Tensor& input, const Projection& widen, const Projection& narrow, double dropout,
                         const Tensor& residual);

}  // namespace wick
