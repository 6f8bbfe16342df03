// Trains a small convolutional network to tell four kinds of stroke apart, then saves and reloads it. It is written for
// LibTorch. Weights and images come from formulas, so that every library starts from the same numbers.
#include <torch/torch.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>

namespace {

constexpr int64_t kSide = 28;
constexpr int64_t kClasses = 4;

// Values from -1 to 1. The standard fixes this engine's sequence, but not that of its distributions.
torch::Tensor noise(torch::IntArrayRef shape, uint32_t seed) {
  std::mt19937 engine(seed);
  torch::Tensor values = torch::empty(shape);
  float* data = values.data_ptr<float>();
  for (int64_t i = 0; i < values.numel(); ++i) data[i] = static_cast<float>(engine() % 2001) / 1000 - 1;
  return values;
}

// Noisy images of a line that runs across, down or along one of the diagonals.
class Strokes : public torch::data::datasets::Dataset<Strokes> {
 public:
  Strokes(size_t first, size_t count) : first_(first), count_(count) {}

  torch::data::Example<> get(size_t index) override {
    const auto number = static_cast<int64_t>(first_ + index);
    const int64_t label = number % kClasses;
    const int64_t shift = number * 5 % 13 - 6;
    torch::Tensor image = 0.3 * noise({1, kSide, kSide}, static_cast<uint32_t>(number));
    auto pixels = image.accessor<float, 3>();
    for (int64_t y = 0; y < kSide; ++y) {
      for (int64_t x = 0; x < kSide; ++x) {
        const int64_t distances[kClasses] = {y - kSide / 2, x - kSide / 2, x - y, x + y - kSide};
        if (std::abs(distances[label] - shift) <= 1) pixels[0][y][x] += 1;
      }
    }
    return {image, torch::tensor(label)};
  }

  std::optional<size_t> size() const override { return count_; }

 private:
  size_t first_;
  size_t count_;
};

struct NetImpl : torch::nn::Module {
  NetImpl() : conv1(1, 8, 5), conv2(torch::nn::Conv2dOptions(8, 16, 3).padding(1).bias(false)), norm(16) {
    register_module("conv1", conv1);
    register_module("conv2", conv2);
    register_module("norm", norm);
    hidden = register_module("hidden", torch::nn::Linear(16 * 6 * 6, 32));
    out = register_module("out", torch::nn::Linear(32, kClasses));
  }

  torch::Tensor forward(torch::Tensor x) {
    x = torch::relu(torch::max_pool2d(conv1->forward(x), 2));
    x = torch::avg_pool2d(torch::gelu(norm(conv2(x))), 2);
    x = torch::tanh(hidden(x.view({x.size(0), -1})));
    return torch::log_softmax(out(x), 1);
  }

  torch::nn::Conv2d conv1, conv2;
  torch::nn::BatchNorm2d norm;
  torch::nn::Linear hidden{nullptr}, out{nullptr};
};
TORCH_MODULE(Net);

void initialize(Net& net) {
  const torch::NoGradGuard no_grad;
  uint32_t seed = 1000;
  for (auto& parameter : net->named_parameters()) {
    if (parameter.key().starts_with("norm.")) continue;
    const double fan_in = parameter->dim() > 1 ? static_cast<double>(parameter.value()[0].numel()) : 100;
    parameter->copy_(noise(parameter->sizes(), ++seed) / std::sqrt(fan_in));
  }
}

auto make_loader(size_t first, size_t count) {
  namespace transforms = torch::data::transforms;
  auto dataset = Strokes(first, count).map(transforms::Normalize<>(0.1, 0.35)).map(transforms::Stack<>());
  return torch::data::make_data_loader<torch::data::samplers::SequentialSampler>(
      std::move(dataset), torch::data::DataLoaderOptions().batch_size(32).workers(2));
}

void test(const char* name, Net& net, torch::Device device) {
  const torch::NoGradGuard no_grad;
  net->eval();
  double loss = 0;
  int64_t right = 0;
  int64_t count = 0;
  const auto loader = make_loader(10000, 100);
  for (const auto& batch : *loader) {
    const auto targets = batch.target.to(device);
    const auto output = net(batch.data.to(device));
    loss += torch::nll_loss(output, targets, {}, torch::Reduction::Sum).item<double>();
    right += output.argmax(1).eq(targets).sum().item<int64_t>();
    count += targets.size(0);
  }
  std::printf("%s: test loss %.6f, %d of %d right\n", name, loss / static_cast<double>(count), static_cast<int>(right),
              static_cast<int>(count));
}

}  // namespace

int main() {
  const torch::Device device(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);
  Net net;
  initialize(net);
  net->to(device);
  torch::optim::SGD optimizer(net->parameters(), torch::optim::SGDOptions(0.02).momentum(0.5));

  const auto loader = make_loader(0, 256);
  for (int epoch = 1; epoch <= 4; ++epoch) {
    net->train();
    double total = 0;
    for (auto& batch : *loader) {
      optimizer.zero_grad();
      const auto loss = torch::nll_loss(net(batch.data.to(device)), batch.target.to(device));
      loss.backward();
      optimizer.step();
      total += loss.item<double>();
    }
    std::printf("epoch %d: sum of losses %.6f\n", epoch, total);
  }
  test("trained", net, device);

  const std::string path =
      std::filesystem::temp_directory_path() / ("strokes-" + std::to_string(std::random_device()()));
  torch::save(net, path);
  Net loaded;
  torch::load(loaded, path);
  std::filesystem::remove(path);
  loaded->to(device);
  test("loaded", loaded, device);
  for (const auto& parameter : loaded->named_parameters()) {
    std::printf("%s: norm %.6f\n", parameter.key().c_str(), parameter->norm().item<double>());
  }
}
