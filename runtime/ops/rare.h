// Elementwise ops that ONNX's operators need beyond the public ones. Their operands are broadcast.
#pragma once

#include "wick/tensor.h"

namespace wick {

Tensor atan(const Tensor& input);

// Division that rounds towards zero, of integers. It fails for a divisor of zero.
Tensor truncated_quotient(const Tensor& a, const Tensor& b);
// What that leaves, which has the sign of `a`. It takes floats too.
Tensor truncated_remainder(const Tensor& a, const Tensor& b);
// Of integers, in the base's dtype. A fraction is cut off, and what overflows wraps around.
Tensor integer_power(const Tensor& base, const Tensor& exponent);

// Of integers. A shift by a negative count, or by the whole width, leaves only what is shifted in.
Tensor bitwise_and(const Tensor& a, const Tensor& b);
Tensor bitwise_or(const Tensor& a, const Tensor& b);
Tensor bitwise_xor(const Tensor& a, const Tensor& b);
Tensor shift_left(const Tensor& a, const Tensor& count);
Tensor shift_right(const Tensor& a, const Tensor& count);
// A copy of the bits, as another dtype of the same size.
Tensor bit_cast(const Tensor& input, DType dtype);

// clamp() with bounds that are tensors, so that nothing is read on the host. The result has the input's dtype.
Tensor clamp_between(const Tensor& input, const Tensor& low, const Tensor& high);
// leaky_relu() of floats, with a tensor of slopes.
Tensor leaky_relu_by(const Tensor& input, const Tensor& slopes);

}  // namespace wick
