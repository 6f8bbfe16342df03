// Times three workloads through LibTorch's interface, on whichever library it is built with.
#include <torch/torch.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

namespace nn = torch::nn;

namespace {

// Prints the median time of a call, in milliseconds.
void report(const char* name, int calls, const std::function<torch::Tensor()>& call) {
  std::vector<double> times;
  for (int i = -calls / 4; i < calls; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const auto result = call().item<float>();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    TORCH_CHECK(std::isfinite(result), name, " gave ", result);
    if (i >= 0) times.push_back(time.count());
  }
  std::sort(times.begin(), times.end());
  std::printf("%s\t%g\n", name, times[times.size() / 2]);
}

void report_training(const char* name, const nn::Module& model, const std::function<torch::Tensor()>& loss_of) {
  torch::optim::Adam optimizer(model.parameters(), torch::optim::AdamOptions(1e-4));
  report(name, 40, [&] {
    optimizer.zero_grad();
    torch::Tensor loss = loss_of();
    loss.backward();
    optimizer.step();
    return loss;
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) torch::set_num_threads(std::stoi(argv[1]));
  torch::manual_seed(0);

  nn::Sequential mlp(nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 10));
  const auto row = torch::randn({1, 784});
  report("MLP 784-256-10, one input", 2000, [&] {
    const torch::NoGradGuard no_grad;
    return mlp->forward(row).max();
  });

  nn::Sequential cnn(nn::Conv2d(1, 32, 3), nn::ReLU(), nn::Conv2d(32, 64, 3), nn::ReLU(), nn::MaxPool2d(2),
                     nn::Flatten(), nn::Linear(64 * 12 * 12, 128), nn::ReLU(), nn::Linear(128, 10));
  const auto images = torch::randn({64, 1, 28, 28});
  const auto labels = torch::randint(10, {64});
  report_training("CNN training step, 64 images of 28x28", *cnn,
                  [&] { return nn::functional::cross_entropy(cnn->forward(images), labels); });

  nn::TransformerEncoder encoder(
      nn::TransformerEncoderOptions(nn::TransformerEncoderLayerOptions(256, 4).dim_feedforward(1024), 2));
  const auto tokens = torch::randn({64, 16, 256});
  const auto targets = torch::randn_like(tokens);
  report_training("Transformer training step, 2 layers of 256, 16x64 tokens", *encoder,
                  [&] { return torch::mse_loss(encoder->forward(tokens), targets); });
}
