// The image networks predict with packed layers, which must follow every change of the weights.
#include <algorithm>

#include "tests/support/check.h"
#include "wick/models/resnet.h"
#include "wick/models/small_cnn.h"
#include "wick/modes.h"
#include "wick/nn.h"
#include "wick/optim.h"
#include "wick/profiler.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

bool lacks_packing() {
  if (kernel_variants().front() != "eigen") return false;
  skip("packed layers need SIMD kernels");
  return true;
}

void draw_norms(nn::Module& network) {
  const NoGradGuard no_grad;
  for (const auto& [name, values] : network.state_dict()) {
    if (values.dim() == 1) values.copy_(name.ends_with("running_var") ? rand_like(values) + 0.5 : randn_like(values));
  }
}

// Checks a prediction against the layers' own, which they give when gradients are on. Returns whether it ran `kernel`.
bool predicts_with(const char* kernel, models::ImageNetwork& network, const Tensor& images) {
  Tensor logits;
  Profiler profiler;
  {
    const NoGradGuard no_grad;
    logits = network.forward(images);
  }
  profiler.stop();
  const Tensor expected = network.forward(images).detach();
  check_close(logits, expected, 0, 1e-4 * amax(abs(expected)).item<double>());
  return std::ranges::any_of(profiler.rows(), [&](const ProfileRow& row) { return row.kernel == kernel; });
}

TEST_CASE("a ResNet predicts with all its batch norms folded") {
  if (lacks_packing()) return;
  manual_seed(1);
  models::ResNet network({.num_classes = 10});
  draw_norms(network);
  network.eval();
  CHECK_FALSE(predicts_with("batch_norm", network, randn({1, 3, 40, 33})));
}

TEST_CASE("packed weights follow training, loading, LoRA and a move") {
  if (lacks_packing()) return;
  manual_seed(2);
  models::SmallCnn network({.height = 12, .width = 12});
  draw_norms(network);
  network.eval();
  const Tensor images = randn({2, 1, 12, 12});
  const Tensor weight = network.state_dict().at("features.1.conv.weight");
  // Packs the present weights, changes them, and predicts before any other pass can clear the packed ones away.
  int changes = 0;
  const auto check_after = [&](const std::function<void()>& change) {
    CAPTURE(changes);
    ++changes;
    Tensor before;
    {
      const NoGradGuard no_grad;
      before = network.forward(images);
      change();
      CHECK_FALSE(equal(network.forward(images), before));
    }
    CHECK(predicts_with("packed_conv", network, images));
  };

  sum(network.forward(images)).backward();
  optim::SGD optimizer(network.parameters(), {.lr = 1e-3});
  check_after([&] { optimizer.step(); });
  check_after([&] { weight[3][2].add_(1); });
  check_after([&] { network.state_dict().at("features.1.bn.running_mean").slice(0, 1, 9).add_(-5); });
  check_after([&] { std::fill_n(weight.data_ptr<float>() + weight.numel() / 32 + 1, 100, 2.0F); });
  float* kept = weight.data_ptr<float>();
  check_after([&] { std::fill_n(kept, weight.numel(), 0.01F); });
  models::SmallCnn other({.height = 12, .width = 12});
  check_after([&] { network.load_state_dict(other.state_dict()); });
  check_after([&] {
    network.replace_submodule("features.1.bn", std::make_shared<nn::BatchNorm2d>(32, nn::BatchNormOptions{.eps = 3}));
  });
  check_after([&] {
    network.to(kFloat16);
    network.to(kFloat32);
  });

  nn::Adapters adapters(network);
  check_after([&] {
    adapters.add("a", {.target_modules = {"features.1.conv"}});
    for (const Tensor& matrix : adapters.parameters("a")) matrix.copy_(randn_like(matrix));
  });
  check_after([&] {
    for (const Tensor& matrix : adapters.parameters("a")) matrix.mul_(2);
    adapters.merge("a");
  });
  check_after([&] {
    adapters.unmerge();
    adapters.remove("a");
  });
}

TEST_CASE("packed weights are given up for training, and under a memory limit") {
  if (lacks_packing()) return;
  models::SmallCnn network;
  network.eval();
  const NoGradGuard no_grad;
  const Tensor images = randn({2, 1, 28, 28});
  const auto held_after_a_pass = [&] {
    network.forward(images);
    return memory_stats().allocated;
  };
  const int64_t unpacked = memory_stats().allocated;
  CHECK(held_after_a_pass() > unpacked);
  set_memory_limit(int64_t{1} << 40);
  CHECK(held_after_a_pass() == unpacked);
  set_memory_limit(0);
  CHECK(held_after_a_pass() > unpacked);
  network.train();
  CHECK(held_after_a_pass() == unpacked);
}

}  // namespace
}  // namespace wick::test
