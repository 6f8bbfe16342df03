// Checks the shapes, names and first weights of the image networks. references_test.cpp has timm's results.
#include "wick/models/resnet.h"

#include <cmath>

#include "tests/support/check.h"
#include "wick/models/small_cnn.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

int64_t count_parameters(const nn::Module& network) {
  int64_t count = 0;
  for (const Tensor& parameter : network.parameters()) count += parameter.numel();
  return count;
}

// Stands in for a child, and remembers the format of what passes through it.
struct Probe : nn::Layer {
  MemoryFormat format = MemoryFormat::Preserve;
  Tensor forward(const Tensor& input) override {
    format = input.suggest_memory_format();
    return input;
  }
};

TEST_CASE("ResNet-18 has torchvision's parameters and initialization") {
  manual_seed(0);
  const models::ResNet network = models::resnet18();
  CHECK(count_parameters(network) == 11'689'512);
  const NamedTensors state = network.state_dict();
  CHECK(state.size() == 122);
  CHECK(state.at("conv1.weight").sizes() == Shape{64, 3, 7, 7});
  CHECK(state.at("layer2.0.downsample.0.weight").sizes() == Shape{128, 64, 1, 1});
  CHECK(state.at("layer4.1.bn2.running_var").sizes() == Shape{512});
  CHECK(state.contains("layer3.0.downsample.1.num_batches_tracked"));
  CHECK_FALSE(state.contains("layer1.0.downsample.0.weight"));

  // This one has twice the fan-out that it has fan-in, and the fan-out must count.
  check_close(state.at("layer2.0.conv1.weight").std(), tensor(std::sqrt(2.0 / (128 * 9))), 0.02, 0);
  check_close(state.at("layer1.0.bn2.weight"), ones(64));
  check_close(state.at("fc.weight").abs().max(), tensor(1 / std::sqrt(512.0)), 1e-3, 0);
}

TEST_CASE("deeper ResNets have torchvision's numbers of parameters") {
  CHECK(count_parameters(models::ResNet({.depth = 34})) == 21'797'672);
  const models::ResNet bottlenecks({.depth = 50});
  CHECK(count_parameters(bottlenecks) == 25'557'032);
  CHECK(bottlenecks.state_dict().at("layer1.0.downsample.0.weight").sizes() == Shape{256, 64, 1, 1});
  check_throws([] { const models::ResNet network({.depth = 20}); }, "18, 34, 50, 101 or 152, not 20");
}

TEST_CASE("a ResNet calls replaced children, on channels-last tensors, also for grey images") {
  models::ResNet network({.num_classes = 3, .in_channels = 1});
  network.eval();
  const NoGradGuard no_grad;
  const Tensor images = randn({1, 1, 20, 33});
  CHECK(network(images).sizes() == Shape{1, 3});
  const auto probe = std::make_shared<Probe>();
  network.replace_submodule("layer1.1.bn2", probe);
  network.replace_submodule("fc", std::make_shared<nn::Identity>());
  CHECK(network(images).sizes() == Shape{1, 512});
  CHECK(probe->format == MemoryFormat::ChannelsLast);
  check_throws([&] { network(images[0]); }, "expected images [N, C, H, W]");
}

TEST_CASE("a SmallCnn of any size gives every parameter a gradient") {
  manual_seed(0);
  for (const Shape& size : {Shape{1, 28, 28}, Shape{3, 1, 1}, Shape{3, 5, 41}, Shape{1, 1, 70}}) {
    models::SmallCnn network({.num_classes = 4, .in_channels = size[0], .height = size[1], .width = size[2]});
    const Tensor logits = network(randn({3, size[0], size[1], size[2]}));
    REQUIRE(logits.sizes() == Shape{3, 4});
    cross_entropy(logits, tensor({0, 1, 3})).backward();
    for (const Tensor& parameter : network.parameters()) CHECK(parameter.grad().abs().max().item<double>() > 0);
  }
  check_throws([] { models::SmallCnn()(zeros({2, 1, 32, 32})); }, "expected a batch of images [1, 28, 28]");
  check_throws([] { const models::SmallCnn network({.height = 0}); }, "the height and width must be from 1");
}

}  // namespace
}  // namespace wick::test
