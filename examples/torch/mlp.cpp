// Runs a small multilayer perceptron once, written for LibTorch. It shows how little a program pays for what it uses.
#include <torch/torch.h>

#include <cstdio>

struct MlpImpl : torch::nn::Module {
  MlpImpl()
      : hidden(register_module("hidden", torch::nn::Linear(64, 128))),
        out(register_module("out", torch::nn::Linear(128, 4))) {}

  torch::Tensor forward(const torch::Tensor& x) { return torch::softmax(out(torch::relu(hidden(x))), 1); }

  torch::nn::Linear hidden, out;
};
TORCH_MODULE(Mlp);

int main() {
  const torch::NoGradGuard no_grad;
  Mlp model;
  model->eval();
  // A formula stands in for trained weights.
  for (auto& parameter : model->parameters()) {
    parameter.copy_(torch::sin(torch::arange(parameter.numel(), torch::kFloat)).view_as(parameter) / 8);
  }

  const auto probabilities = model->forward(torch::linspace(-1, 1, 64).unsqueeze(0))[0];
  for (int i = 0; i < 4; ++i) std::printf("class %d: %.6f\n", i, probabilities[i].item<double>());
}
