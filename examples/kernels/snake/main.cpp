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

// Compares values and gradients with the same formula composed of ops, and prints the variant that ran.
bool check(Device device) {
  const Tensor x = randn({37, 101}, device).requires_grad_();
  const Tensor dy = randn_like(x);
  const Tensor composed = x + square(sin(x));
  const Tensor wanted = autograd::grad({composed}, {x}, {dy})[0];

  Profiler profiler;
  const Tensor y = snake(x);
  profiler.stop();
  const auto value_error = max(abs(y - composed)).item<double>();
  const auto gradient_error = max(abs(autograd::grad({y}, {x}, {dy})[0] - wanted)).item<double>();
  std::printf("%-10s values differ by %.1e, gradients by %.1e\n", profiler.rows().at(0).variant.c_str(), value_error,
              gradient_error);
  return value_error < 1e-5 && gradient_error < 1e-5;
}

}  // namespace

int main() {
  bool right = !cuda::is_available() || check(kCUDA);
  for (const std::string& variant : kernel_variants()) {
    if (variant == "eigen") continue;  // which this kernel does not have
    set_kernel_variant(variant);
    right &= check(kCPU);
  }
  return right ? 0 : 1;
}
