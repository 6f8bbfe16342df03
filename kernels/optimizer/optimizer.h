// The passes that an optimizer makes over contiguous parameters and gradients.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// One step of Adam or AdamW, in one pass:
//   g = gradient + l2 * p      m = beta1 * m + (1 - beta1) * g      v = beta2 * v + (1 - beta2) * g^2
//   p = decay * p - step_size * m / (sqrt(v) / root_correction + eps)
struct AdamArgs {
  int64_t size = 0;
  Output parameter;
  Input gradient;
  Output mean;        // m
  Output square;      // v
  Output max_square;  // optional: the largest v so far, which then stands in for v (AMSGrad)
  double beta1 = 0;
  double beta2 = 0;
  double eps = 0;
  double step_size = 0;        // lr / (1 - beta1^t)
  double root_correction = 1;  // sqrt(1 - beta2^t)
  double l2 = 0;               // Adam's weight decay
  double decay = 1;            // AdamW's: 1 - lr * weight decay
};

// One step of SGD:
//   g = gradient + l2 * p      b = momentum * b + (1 - dampening) * g
//   p -= lr * (g without a velocity; g + momentum * b with `nesterov`; otherwise b)
struct SgdArgs {
  int64_t size = 0;
  Output parameter;
  Input gradient;
  Output velocity;  // b, optional
  double lr = 0;
  double momentum = 0;
  double dampening = 0;
  double l2 = 0;
  bool nesterov = false;
};

// Multiplies values by a factor. If a result is infinite or NaN it sets `overflow` to 1, and otherwise leaves it.
struct UnscaleArgs {
  int64_t size = 0;
  Output values;
  double factor = 1;
  Output overflow;  // one element, optional
};

// Adds the squares of the values to `total`, in an order that depends on the size alone.
struct SumOfSquaresArgs {
  int64_t size = 0;
  Input values;
  Output total;  // one element
};

extern const Kernel<AdamArgs> adam;
extern const Kernel<SgdArgs> sgd;
extern const Kernel<UnscaleArgs> unscale;
extern const Kernel<SumOfSquaresArgs> sum_of_squares;

}  // namespace wick::kernels
