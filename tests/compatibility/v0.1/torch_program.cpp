// A program for wick 0.1's wick::torch. It must build and pass with every later version, unchanged.
#include <torch/torch.h>

#include <sstream>

namespace {

struct NetImpl : torch::nn::Module {
  torch::Tensor forward(const torch::Tensor& x) { return out(torch::tanh(hidden(x))); }
  torch::nn::Linear hidden = register_module("hidden", torch::nn::Linear(2, 8));
  torch::nn::Linear out = register_module("out", torch::nn::Linear(torch::nn::LinearOptions(8, 1).bias(false)));
};
TORCH_MODULE(Net);

}  // namespace

int main() {
  torch::manual_seed(1);
  Net net;
  torch::optim::Adam optimizer(net->parameters(), torch::optim::AdamOptions(0.05));
  const torch::Tensor x = torch::randn({32, 2});
  for (int step = 0; step < 100; ++step) {
    optimizer.zero_grad();
    torch::mse_loss(net(x), x.mean(1, true)).backward();
    optimizer.step();
  }

  std::stringstream stream;
  torch::save(net, stream);
  Net loaded;
  torch::load(loaded, stream);
  const torch::NoGradGuard no_grad;
  return torch::mse_loss(loaded(x), x.mean(1, true)).item<float>() < 0.01F ? 0 : 1;
}
