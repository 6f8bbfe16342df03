// Fits a cubic to a sine by gradient descent with momentum, written for LibTorch with plain tensors.
#include <torch/torch.h>

#include <cmath>
#include <cstdio>
#include <vector>

using torch::indexing::None;
using torch::indexing::Slice;

int main() {
  constexpr int64_t kPoints = 200;
  const torch::Device device(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);

  std::vector<float> measured(kPoints);
  auto x = torch::linspace(-1, 1, kPoints);
  const auto positions = x.accessor<float, 1>();
  for (int64_t i = 0; i < kPoints; ++i) measured[i] = std::sin(3 * positions[i]);
  const auto y = torch::from_blob(measured.data(), {kPoints, 1}).to(device);
  const auto features = x.unsqueeze(1).pow(torch::arange(4)).to(device);  // 1, x, x^2, x^3

  // Every other point is kept back for testing.
  const auto train_x = features.index({Slice(0, None, 2)});
  const auto train_y = y.index({Slice(0, None, 2)});
  auto weights = torch::zeros({4, 1}, torch::device(device).requires_grad(true));
  auto velocity = torch::zeros_like(weights);

  for (int step = 1; step <= 300; ++step) {
    const auto loss = torch::mse_loss(train_x.mm(weights), train_y);
    loss.backward();
    if (step % 50 == 0) std::printf("step %d: loss %.6f\n", step, loss.item<float>());

    const torch::NoGradGuard no_grad;
    velocity.mul_(0.9).add_(weights.grad());
    weights -= 0.1 * velocity;
    weights.grad().zero_();
  }

  const auto errors = (features.mm(weights) - y).index({Slice(1, None, 2)}).abs();
  std::printf("largest test error %.6f\n", errors.max().item().toDouble());
  for (int power = 0; power < 4; ++power) std::printf("x^%d: %.6f\n", power, weights[power].item<double>());
}
