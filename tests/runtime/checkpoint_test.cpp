// Activation checkpointing gives the same gradients in less memory.
#include <thread>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using Function = std::function<Tensor(const Tensor&)>;
using Runner = std::function<Tensor(const Function&, const Tensor&)>;

Tensor plainly(const Function& function, const Tensor& x) { return function(x); }

TEST_CASE("checkpoint: gradients keep their bits, with dropout, autocast, nesting and an input that needs none") {
  for (const DType precision : {kFloat32, kFloat16}) {
    const auto results = [&](const Runner& run) {
      manual_seed(3);
      const Tensor weight = randn({8, 8}).requires_grad_();
      const Function layer = [&](const Tensor& x) { return tanh(linear(x, weight, {}, {.dropout = 0.5})); };
      const Function two = [&](const Tensor& x) { return dropout(run(layer, x).t().t() * layer(x), 0.25); };
      autocast(precision, [&] { return sum(run(two, run(layer, randn({5, 8})))); }).backward();
      return std::pair(weight.grad(), default_generator().state());
    };
    const auto [expected, state] = results(plainly);
    const auto [actual, state_after] = results(autograd::checkpoint);
    CHECK(amax(abs(expected)).item<double>() > 0);
    CHECK(equal(actual, expected));
    CHECK(state_after == state);
  }
}

TEST_CASE("checkpoint: it holds only the input, and runs the function once more") {
  const Tensor x = randn(100'000).requires_grad_();
  int calls = 0;
  const Function function = [&](const Tensor& input) {
    ++calls;
    return sum(sin(exp(tanh(input))));
  };
  const auto held = [&](const Runner& run) {
    const int64_t before = memory_stats().allocated;
    const Tensor y = run(function, x);
    const int64_t bytes = memory_stats().allocated - before;
    autograd::grad({y}, {x});
    CHECK(memory_stats().allocated - before < 1000);
    return bytes;
  };
  CHECK(held(plainly) >= 2 * x.nbytes());
  CHECK(held(autograd::checkpoint) < 1000);
  CHECK(calls == 3);
}

TEST_CASE("checkpoint: retained graphs and second derivatives work") {
  const Tensor x = tensor({0.5, -1.0}).requires_grad_();
  const Tensor y = sum(autograd::checkpoint([](const Tensor& input) { return sin(2 * input); }, x));
  check_close(autograd::grad({y}, {x}, {}, true)[0], 2 * cos(2 * x));
  const Tensor slope = autograd::grad({y}, {x}, {}, {}, true)[0];
  check_close(autograd::grad({sum(slope)}, {x})[0], -4 * sin(2 * x));
}

TEST_CASE("checkpoint: another thread's draws do not change the masks, and none is made twice") {
  std::vector<uint64_t> others;
  const Function function = [&](const Tensor& input) {
    std::thread([&] { others.push_back(default_generator().next()); }).join();
    return square(dropout(input, 0.5));
  };
  const Tensor x = ones(256).requires_grad_();
  const Tensor y = autograd::checkpoint(function, x);
  sum(y).backward();
  check_close(x.grad(), 2 * y);
  REQUIRE(others.size() == 2);
  CHECK(others[0] != others[1]);

  int extra = 0;
  const Function uneven = [&](const Tensor& input) {
    if (extra++ > 0) rand({1});
    return sum(exp(input));
  };
  check_throws([&] { autograd::checkpoint(uneven, x).backward(); }, "did not do the same");
}

TEST_CASE("checkpoint: a changed input, weight or function is an error") {
  const Tensor weight = ones(3);
  int64_t size = 3;
  const Function function = [&](const Tensor& input) { return sum(exp((input * weight).narrow(0, 0, size))); };
  const auto after = [&](const std::function<void(const Tensor&)>& change) {
    return [&, change] {
      const Tensor x = ones(3).requires_grad_() * 2;
      const Tensor y = autograd::checkpoint(function, x);
      change(x.detach());
      y.backward();
    };
  };
  check_throws(after([](const Tensor& x) { x.mul_(2); }), "changed in place");
  check_throws(after([&](const Tensor& /*x*/) { weight.mul_(2); }), "changed in place");
  check_throws(after([&](const Tensor& /*x*/) { size = 2; }), "did not do the same");
  Tensor chosen = ones(3).requires_grad_();
  const Tensor y = autograd::checkpoint([&](const Tensor& x) { return sum(exp(x * chosen)); }, ones(3));
  chosen = ones(3).requires_grad_();
  for (int pass = 0; pass < 2; ++pass) check_throws([&] { y.backward(); }, "did not do the same");
  const Function inward = [](const Tensor& x) { return autograd::grad({sum(exp(x))}, {x})[0]; };
  check_throws([&] { autograd::checkpoint(inward, ones(2).requires_grad_()); }, "cannot run a backward pass");
}

TEST_CASE("checkpoint: batch norm counts its batch once, however deeply it is nested") {
  const Tensor x = randn({6, 3}).requires_grad_();
  const auto state_after = [&](const Runner& run) {
    nn::BatchNorm1d norm(3);
    const Function inner = [&](const Tensor& y) { return sin(norm.forward(y)); };
    sum(run([&](const Tensor& y) { return sin(run(inner, y)); }, x)).backward();
    return norm.state_dict();
  };
  const NamedTensors expected = state_after(plainly);
  for (const auto& [name, values] : state_after(autograd::checkpoint)) CHECK(equal(values, expected.at(name)));
}

TEST_CASE("autocast: linear holds no 16-bit copy of a parameter until backward") {
  const Tensor weight = randn({256, 128}).requires_grad_();
  const Tensor x = randn({1, 128}).requires_grad_();
  const int64_t before = memory_stats().allocated;
  const Tensor y = autocast(kFloat16, [&] { return linear(x, weight); });
  CHECK(memory_stats().allocated - before < 4096);
  y.backward(ones_like(y));
  check_close(x.grad(), matmul(ones_like(y), weight.detach().to(kFloat16)), 0, 0);
}

}  // namespace
}  // namespace wick::test
