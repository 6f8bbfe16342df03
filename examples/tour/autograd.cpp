// Gets one gradient in three ways: from backward(), from the chain rule by hand, and by nudging. It writes graph.dot.
#include <wick/wick.h>

#include <fstream>
#include <iostream>

using namespace wick;

int main() {
  const Tensor x = randn({4, 3}, kFloat64);
  const Tensor w = randn({2, 3}, kFloat64).requires_grad_();

  const Tensor h = tanh(linear(x, w));
  const Tensor loss = sum(h * h);
  std::ofstream("graph.dot") << autograd::to_dot(loss, {{"w", w}, {"h", h}});
  loss.backward();

  const Tensor dh = h + h;             // sum hands on ones, and the product gives h to each of its two inputs
  const Tensor dz = dh * (1 - h * h);  // tanh needs only its own result
  const Tensor dw = matmul(dz.t(), x);

  const Tensor nudge = zeros_like(w);
  nudge[0][0] = 1e-6;
  const auto loss_at = [&](const Tensor& weight) { return sum(square(tanh(linear(x, weight)))).item<double>(); };
  const double slope = (loss_at(w + nudge) - loss_at(w - nudge)) / 2e-6;

  const auto found = w.grad()[0][0].item<double>();
  std::cout << "backward():  " << found << "\nby hand:     " << dw[0][0].item<double>() << "\nby nudging:  " << slope
            << '\n';
  if (!allclose(w.grad(), dw) || !(std::abs(found - slope) < 1e-6)) return 1;

  try {
    const Tensor y = exp(w);  // its gradient is dy * y
    y.add_(1);
    y.sum().backward();
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
    return 0;
  }
  return 1;
}
