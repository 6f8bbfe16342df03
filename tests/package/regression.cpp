// A program written for LibTorch: it fits a line, and fails unless it finds the one that made its data.
#include <torch/torch.h>

#include <iostream>

int main() {
  const torch::Tensor x = torch::randn({64, 2});
  const torch::Tensor truth = torch::tensor({{2.0}, {-3.0}});
  torch::Tensor weight = torch::zeros({2, 1}, torch::requires_grad());
  for (int step = 0; step < 100; ++step) {
    torch::mse_loss(x.matmul(weight), x.matmul(truth)).backward();
    const torch::NoGradGuard no_grad;
    weight -= 0.2 * weight.grad();
    weight.grad().zero_();
  }
  const auto error = (weight - truth).abs().max().item<double>();
  std::cout << "the fitted weights are off by " << error << '\n';
  return error < 1e-3 ? 0 : 1;
}
