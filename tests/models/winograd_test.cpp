// The switch for Winograd's algorithm, and the networks that turn it on.
#include <set>
#include <thread>

#include "tests/support/check.h"
#include "wick/autograd.h"
#include "wick/models/resnet.h"
#include "wick/models/small_cnn.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/profiler.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using Kernels = std::set<std::string>;

bool lacks_winograd() {
  if (kernel_variants().front() != "eigen") return false;
  skip("Winograd's algorithm needs SIMD kernels");
  return true;
}

// The kernels that use Winograd's algorithm during `work`.
Kernels winograd_kernels(const std::function<void()>& work) {
  Profiler profiler;
  work();
  profiler.stop();
  Kernels kernels;
  for (const ProfileRow& row : profiler.rows()) {
    if (row.variant.ends_with("-winograd")) kernels.insert(row.kernel);
  }
  return kernels;
}

TEST_CASE("a WinogradGuard holds on its own thread, and for the gradients and the second run of what it covers") {
  if (lacks_winograd()) return;
  const Tensor x = randn({1, 32, 12, 12}).requires_grad_();
  const Tensor weight = randn({32, 32, 3, 3}).requires_grad_();
  const auto layer = [&](const Tensor& image) { return relu(conv2d(image, weight, {}, 1, 1)); };
  const auto checkpointed = [&](bool winograd) {
    const WinogradGuard guard(winograd);
    return sum(autograd::checkpoint(layer, x));
  };
  const Tensor asked = checkpointed(true);
  const Tensor plain = checkpointed(false);
  CHECK(winograd_kernels([&] { sum(layer(x)).backward(); }).empty());
  CHECK(winograd_kernels([&] { asked.backward(); }) == Kernels{"conv", "conv_input_gradient", "conv_weight_gradient"});

  const WinogradGuard guard;
  CHECK(winograd_kernels([&] { plain.backward(); }).empty());
  CHECK(winograd_kernels([&] { std::thread(layer, x).join(); }).empty());
  set_kernel_variant(kernel_variants().front());
  CHECK(winograd_kernels([&] { layer(x); }) == Kernels{"conv"});
  set_kernel_variant("");
}

// make(winograd) gives a network with that setting.
template <class Make>
void check_against_float64(const Make& make, const Shape& shape) {
  const NoGradGuard no_grad;
  manual_seed(1);
  const Tensor images = randn(shape);
  auto network = make(true);
  network.eval();
  Tensor logits;
  CHECK(winograd_kernels([&] { logits = network.forward(images); }) == Kernels{"packed_conv"});
  CHECK_FALSE(is_winograd_enabled());

  auto direct = make(false);
  direct.eval();
  CHECK(winograd_kernels([&] { direct.forward(images); }).empty());
  network.to(kFloat64);
  const Tensor expected = network.forward(images.to(kFloat64));
  check_close(logits, expected, 0, 1e-4 * amax(abs(expected)).item<double>());
}

TEST_CASE("ResNet and SmallCnn use Winograd's algorithm, and give the outputs of the reference kernels") {
  if (lacks_winograd()) return;
  check_against_float64([](bool winograd) { return models::SmallCnn({.winograd = winograd}); }, {4, 1, 28, 28});
  check_against_float64([](bool winograd) { return models::ResNet({.num_classes = 10, .winograd = winograd}); },
                        {1, 3, 32, 32});
}

}  // namespace
}  // namespace wick::test
