// Weight initialization.
#include "wick/nn/init.h"

#include <cmath>

#include "runtime/fail.h"
#include "wick/modes.h"

namespace wick::nn::init {

Tensor constant_(const Tensor& tensor, Scalar value) {
  const NoGradGuard no_grad;
  return tensor.fill_(value);
}

Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }

Tensor uniform_(const Tensor& tensor, double low, double high) {
  const NoGradGuard no_grad;
  return tensor.uniform_(low, high);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  const NoGradGuard no_grad;
  return tensor.normal_(mean, std);
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  if (tensor.dim() < 2) fail("xavier_uniform_", "expected at least 2 dimensions, got ", tensor.sizes());
  if (tensor.numel() == 0) return tensor;
  const int64_t fans = (tensor.size(0) + tensor.size(1)) * tensor.sizes().slice(2).numel();
  const double bound = gain * std::sqrt(6 / static_cast<double>(fans));
  return uniform_(tensor, -bound, bound);
}

}  // namespace wick::nn::init
