// Trains a deep convolutional GAN for a few steps on blurred spots. It is written for LibTorch. Weights, images and
// noise come from formulas, so that every library starts from the same numbers.
#include <torch/torch.h>

#include <cstdint>
#include <cstdio>
#include <iostream>
#include <random>

namespace nn = torch::nn;

namespace {

constexpr int64_t kNoise = 16;
constexpr int64_t kSide = 16;
constexpr int64_t kBatch = 16;

// Values from -1 to 1. The standard fixes this engine's sequence, but not that of its distributions.
torch::Tensor noise(torch::IntArrayRef shape) {
  static std::mt19937 engine(7);
  torch::Tensor values = torch::empty(shape);
  float* data = values.data_ptr<float>();
  for (int64_t i = 0; i < values.numel(); ++i) data[i] = static_cast<float>(engine() % 2001) / 1000 - 1;
  return values;
}

// Each image has one bright spot, somewhere near the middle.
torch::Tensor real_images() {
  const auto line = torch::linspace(-1, 1, kSide);
  const auto rows = line.view({kSide, 1}) - noise({kBatch, 1, 1, 1}) / 2;
  const auto columns = line - noise({kBatch, 1, 1, 1}) / 2;
  return 2 * torch::exp(-6 * (rows.square() + columns.square())) - 1;
}

struct GeneratorImpl : nn::Module {
  explicit GeneratorImpl(int64_t noise_size)
      : up1(nn::ConvTranspose2dOptions(noise_size, 32, 4).bias(false)),
        up2(nn::ConvTranspose2dOptions(32, 16, 4).stride(2).padding(1).bias(false)),
        up3(nn::ConvTranspose2dOptions(16, 1, 4).stride(2).padding(1).bias(false)),
        norm1(32),
        norm2(16) {
    register_module("up1", up1);
    register_module("norm1", norm1);
    register_module("up2", up2);
    register_module("norm2", norm2);
    register_module("up3", up3);
  }

  torch::Tensor forward(torch::Tensor x) {
    x = torch::silu(norm1(up1(x)));
    x = torch::silu(norm2(up2(x)));
    return torch::tanh(up3(x));
  }

  nn::ConvTranspose2d up1, up2, up3;
  nn::BatchNorm2d norm1, norm2;
};
TORCH_MODULE(Generator);

nn::Sequential make_critic() {
  return nn::Sequential(nn::Conv2d(nn::Conv2dOptions(1, 16, 4).stride(2).padding(1).bias(false)),
                        nn::LeakyReLU(nn::LeakyReLUOptions().negative_slope(0.2)),
                        nn::Conv2d(nn::Conv2dOptions(16, 32, 4).stride(2).padding(1).bias(false)), nn::BatchNorm2d(32),
                        nn::SiLU(), nn::Conv2d(nn::Conv2dOptions(32, 1, 4).bias(false)), nn::Flatten(), nn::Sigmoid());
}

void initialize(nn::Module& module) {
  const torch::NoGradGuard no_grad;
  if (auto* conv = module.as<nn::Conv2d>()) conv->weight.copy_(noise(conv->weight.sizes()) / 20);
  if (auto* conv = module.as<nn::ConvTranspose2d>()) conv->weight.copy_(noise(conv->weight.sizes()) / 20);
}

}  // namespace

int main() {
  const torch::Device device(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);
  Generator generator(kNoise);
  nn::Sequential critic = make_critic();
  generator->apply(initialize);
  critic->apply(initialize);
  generator->to(device);
  critic->to(device);
  std::cout << critic << std::endl;

  // With the usual eps, Adam would turn the rounding errors of gradients near zero into whole steps.
  const auto options = torch::optim::AdamOptions(1e-3).betas(std::make_tuple(0.5, 0.999)).eps(1e-4);
  torch::optim::Adam generator_optimizer(generator->parameters(), options);
  torch::optim::Adam critic_optimizer(critic->parameters(), options);
  nn::BCELoss criterion;
  const auto real = torch::full({kBatch, 1}, 0.9, device);
  const auto fake = torch::zeros({kBatch, 1}, device);

  for (int step = 1; step <= 12; ++step) {
    const auto images = generator(noise({kBatch, kNoise, 1, 1}).to(device));
    critic->zero_grad();
    const auto real_loss = criterion(critic->forward(real_images().to(device)), real);
    const auto critic_loss = real_loss + criterion(critic->forward(images.detach()), fake);
    critic_loss.backward();
    critic_optimizer.step();

    generator->zero_grad();
    const auto generator_loss = torch::binary_cross_entropy(critic->forward(images), torch::ones_like(fake));
    generator_loss.backward();
    generator_optimizer.step();
    std::printf("step %d: critic %.6f, generator %.6f\n", step, critic_loss.item<double>(),
                generator_loss.item<double>());
  }

  generator->eval();
  const auto samples = generator(noise({4, kNoise, 1, 1}).to(device));
  std::printf("samples: mean %.6f, deviation %.6f\n", samples.mean().item<double>(), samples.std().item<double>());
  for (const auto& buffer : generator->named_buffers()) {
    std::printf("%s: norm %.6f\n", buffer.key().c_str(), buffer->to(torch::kFloat).norm().item<double>());
  }
}
