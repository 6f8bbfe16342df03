// The op around the kernel, with its gradient, and a check of both in each variant.
#include <cstdio>

#include "examples/kernels/snake/snake.h"
#include "runtime/op.h"
#include "wick/wick.h"

using namespace wick;

namespace {

Tensor snake(const Tensor& input) {
  const Op op("snake", input);
  op.check_floating(input);
  const Tensor x = input.contiguous();
  const Tensor y = op.empty(x.sizes(), x.dtype());
  op.run(kernels::snake, {x.numel(), wick::input(x), output(y)});
  return op.record(y, {x}, [x = Saved(x)](const Tensor& dy) { return Grads{dy * (1 + sin(2 * *x))}; });
}

// Compares values and gradients with the same formula composed of ops, and checks which variant ran.
bool check(Device device, const std::string& variant) {
  const Tensor x = randn({37, 101}, device).requires_grad_();
  const Tensor dy = randn_like(x);
  const Tensor composed = x + square(sin(x));
  const Tensor wanted = autograd::grad({composed}, {x}, {dy})[0];

  Profiler profiler;
  const Tensor y = snake(x);
  profiler.stop();
  const auto value_error = abs(y - composed).max().item<double>();
  const auto gradient_error = abs(autograd::grad({y}, {x}, {dy})[0] - wanted).max().item<double>();
  std::printf("%-10s values differ by %.1e, gradients by %.1e\n", variant.c_str(), value_error, gradient_error);
  return profiler.rows().at(0).variant == variant && value_error < 1e-5 && gradient_error < 1e-5;
}

}  // namespace

int main() {
  bool right = !cuda::is_available() || check(kCUDA, "cuda");
  for (const std::string& variant : kernel_variants()) {
    if (variant == "eigen") continue;  // which this kernel does not have
    set_kernel_variant(variant);
    right &= check(kCPU, variant);
  }
  return right ? 0 : 1;
}
