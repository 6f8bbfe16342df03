// What the tests of a GPU share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/support/check.h"
#include "wick/wick.h"

#define NEEDS_GPUS(count) \
  if (::wick::cuda::device_count() < (count)) return ::wick::test::skip("it needs " #count " GPU(s)")

namespace wick::test {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensor(const Tensors&)>;

// The function's value, and its gradients for the floating-point inputs under a fixed upstream gradient.
inline Tensors value_and_gradients(const Function& function, const Tensors& inputs, Device device, DType dtype) {
  Tensors moved;
  Tensors leaves;
  for (const Tensor& x : inputs) {
    moved.push_back(x.to(TensorOptions(device).dtype(x.is_floating_point() ? dtype : x.dtype())).detach());
    if (x.is_floating_point()) leaves.push_back(moved.back().requires_grad_());
  }
  manual_seed(5);
  const Tensor y = function(moved);
  if (!y.requires_grad()) return {y};
  manual_seed(6);
  Tensors all = autograd::grad({y}, leaves, {randn(y.sizes(), kBFloat16).to(y.options())});
  all.push_back(y);
  return all;
}

// Holds each of a GPU's variants to the CPU's float64. The error may be two roundings of the largest value in 16 bits,
// and 32 in float32, as in the op table.
inline void check_on_gpu(const Function& function, Tensors inputs, DType dtype,
                         const std::vector<std::string>& variants = {""}, Device device = kCUDA) {
  for (Tensor& x : inputs) x = x.is_floating_point() ? x.to(dtype) : x;
  const Tensors expected = value_and_gradients(function, inputs, kCPU, kFloat64);
  const double tolerance = dtype == kFloat32 ? 32 * 0x1p-23 : dtype == kFloat16 ? 2 * 0x1p-10 : 2 * 0x1p-7;
  for (const std::string& variant : variants) {
    set_kernel_variant(variant);
    const Tensors actual = value_and_gradients(function, inputs, device, dtype);
    for (size_t i = 0; i < expected.size(); ++i) {
      INFO(variant, " in ", std::string(to_string(dtype)), ", result ", i, " of ", expected.size());
      const double size = expected[i].numel() > 0 ? amax(abs(expected[i])).item<double>() : 0;
      check_close(actual[i], expected[i], 0, expected[i].is_floating_point() ? tolerance * (size + 1e-3) : 0);
    }
  }
  set_kernel_variant("");
}

}  // namespace wick::test
