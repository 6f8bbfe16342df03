// Checks GradScaler against PyTorch's rules, and its floor.
#include <cmath>
#include <limits>

#include "tests/support/check.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/optim.h"

namespace wick::test {
namespace {

using optim::GradScaler;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct OneWeight {
  Tensor weight = ones(1).requires_grad_();
  optim::SGD optimizer{{weight}, {.lr = 0.25}};

  void backward(const GradScaler& scaler, double gradient) {
    optimizer.zero_grad();
    scaler.scale(weight * gradient).backward();
  }
  bool iterate(GradScaler& scaler, double gradient) {
    backward(scaler, gradient);
    const bool stepped = scaler.step(optimizer);
    scaler.update();
    return stepped;
  }
};

TEST_CASE("the scale multiplies the gradients, and a step divides them again") {
  OneWeight model;
  GradScaler scaler;
  model.backward(scaler, 2);
  CHECK(model.weight.grad().item<float>() == 2 * 65536);
  scaler.unscale_(model.optimizer);
  CHECK(model.weight.grad().item<float>() == 2);
  CHECK(scaler.step(model.optimizer));
  CHECK(model.weight.item<float>() == 0.5);
  CHECK(scaler.scale(full({}, 2, kFloat16)).item<float>() == 2 * 65536);
}

TEST_CASE("an overflow skips the step, backs off and restarts the count towards growth") {
  OneWeight model;
  GradScaler scaler({.init_scale = 8, .growth_interval = 2});
  std::vector<double> scales;
  for (const double gradient : {1.0, 1.0, 1.0, kInfinity, 1.0, std::nan(""), 1.0, 1.0}) {
    CHECK(model.iterate(scaler, gradient) == std::isfinite(gradient));
    scales.push_back(scaler.get_scale());
  }
  CHECK(scales == std::vector<double>{8, 16, 16, 8, 8, 4, 4, 8});
  CHECK(model.weight.item<float>() == 1 - 6 * 0.25);
}

TEST_CASE("the scale does not grow past float32") {
  OneWeight model;
  GradScaler scaler({.init_scale = 0x1p127, .growth_interval = 1});
  CHECK(model.iterate(scaler, 0));
  CHECK(scaler.get_scale() == 0x1p127);
}

TEST_CASE("each optimizer skips for its own overflow, and any overflow lowers the scale") {
  OneWeight good;
  OneWeight bad;
  GradScaler scaler;
  good.backward(scaler, 1);
  bad.backward(scaler, kInfinity);
  CHECK(scaler.step(good.optimizer));
  CHECK_FALSE(scaler.step(bad.optimizer));
  scaler.update();
  CHECK(scaler.get_scale() == 32768);
}

TEST_CASE("a loss that stays NaN changes no weight, and stops at the floor with an error") {
  OneWeight model;
  GradScaler scaler;
  for (int step = 0; step < 30; ++step) CHECK_FALSE(model.iterate(scaler, std::nan("")));
  for (int step = 30; step < 2000; ++step) {
    check_throws([&] { model.iterate(scaler, std::nan("")); }, "even at the lowest scale");
  }
  CHECK(scaler.get_scale() == 0x1p-14);
  CHECK(model.weight.item<float>() == 1);
  CHECK(model.iterate(scaler, 1));
  CHECK(model.weight.item<float>() == 0.75);
}

TEST_CASE("scaling rescues a gradient that float16 rounds to zero") {
  const auto gradient = [](bool enabled) {
    const Tensor weight = ones({1, 1}).requires_grad_();
    optim::SGD optimizer({weight});
    GradScaler scaler({.enabled = enabled});
    const Tensor output = autocast(kFloat16, [&] { return linear(ones({1, 1}), weight); });
    scaler.scale(output.to(kFloat32) * 0x1p-30).backward();
    scaler.unscale_(optimizer);
    return weight.grad().item<double>();
  };
  CHECK(gradient(false) == 0);
  CHECK(gradient(true) == 0x1p-30);
}

TEST_CASE("calls out of order are errors") {
  OneWeight model;
  GradScaler scaler;
  check_throws([&] { scaler.update(); }, "no gradients have been checked");
  check_throws([&] { scaler.step(model.optimizer); }, "no parameter of this optimizer has a gradient");
  model.backward(scaler, 1);
  scaler.unscale_(model.optimizer);
  check_throws([&] { scaler.unscale_(model.optimizer); }, "unscale_: it has already been called");
  scaler.step(model.optimizer);
  check_throws([&] { scaler.unscale_(model.optimizer); }, "step() has already been called");
  check_throws([&] { scaler.step(model.optimizer); }, "step: it has already been called");
  scaler.update(4);
  CHECK(scaler.get_scale() == 4);
  CHECK(model.weight.item<float>() == 0.75);
  CHECK(model.iterate(scaler, 1));
}

TEST_CASE("float16 gradients and bad options are refused") {
  const Tensor half = ones(1, kFloat16).requires_grad_();
  half.mutable_grad() = ones(1, kFloat16);
  optim::SGD optimizer({half});
  check_throws([&] { GradScaler().step(optimizer); }, "float16 gradients");
  check_throws([] { GradScaler({.init_scale = 0}); }, "at least min_scale");
  check_throws([] { GradScaler({.growth_factor = 1}); }, "growth_factor");
  check_throws([] { GradScaler({.backoff_factor = 1}); }, "backoff_factor");
  check_throws([] { GradScaler({.growth_interval = 0}); }, "growth_interval");
}

TEST_CASE("the state has PyTorch's keys, and a loaded scaler grows on time") {
  OneWeight model;
  GradScaler first({.init_scale = 8, .growth_factor = 4, .growth_interval = 2});
  model.iterate(first, 1);
  std::vector<std::string> keys;
  for (const auto& entry : first.state_dict()) keys.push_back(entry.first);
  CHECK(keys ==
        std::vector<std::string>{"_growth_tracker", "backoff_factor", "growth_factor", "growth_interval", "scale"});
  GradScaler second;
  second.load_state_dict(first.state_dict());
  model.iterate(second, 1);
  CHECK(second.get_scale() == 32);
  check_throws([&] { second.load_state_dict({}); }, "disabled");
}

TEST_CASE("a disabled scaler passes everything through") {
  OneWeight model;
  GradScaler scaler({.enabled = false});
  CHECK(scaler.scale(model.weight).is_same(model.weight));
  CHECK(scaler.get_scale() == 1);
  CHECK(scaler.state_dict().empty());
  scaler.update();
  CHECK(model.iterate(scaler, kInfinity));
  CHECK(model.weight.item<double>() == -kInfinity);
}

TEST_CASE("GradScaler: an iteration that was given up after unscale_ does not count for the next") {
  OneWeight one;
  GradScaler scaler;
  one.backward(scaler, 2);
  scaler.unscale_(one.optimizer);
  CHECK(one.iterate(scaler, 1));
  CHECK(one.weight.item<double>() == 0.75);

  // Neither another loss nor a replaced gradient alone begins a new iteration.
  for (const bool replaces : {false, true}) {
    OneWeight other;
    other.backward(scaler, 1);
    scaler.unscale_(other.optimizer);
    if (replaces) other.weight.mutable_grad() = ones(1);
    if (!replaces) one.backward(scaler, 1);
    scaler.step(other.optimizer);
    scaler.update();
    CHECK(other.weight.item<double>() == 0.75);
  }
}

}  // namespace
}  // namespace wick::test
