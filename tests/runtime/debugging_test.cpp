// Anomaly mode, and the graph as Graphviz.
#include <cmath>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST_CASE("anomaly mode names the first op that gives NaN, with or without a graph") {
  const Tensor x = tensor({-1.0, 4.0});
  const Tensor infinite = full({1, 2}, HUGE_VAL);
  const Tensor spoilt = log(x);
  {
    const AnomalyGuard guard;
    check_throws([&] { exp(log(relu(x) - 1)); },
                 "log: found NaN in its result, float32 [2]\n  input 0: float32 [2], from -1 to 3");
    check_throws([&] { sqrt(x.clone().requires_grad_()); }, "sqrt: found NaN");
    check_throws([&] { linear(infinite, x.unsqueeze(0)); }, "linear: found NaN");
    check_throws([&] { infinite.clone().mul_(0); }, "mul_: found NaN");
    check_throws([&] { infinite.clone().sub_(infinite); },
                 "sub_: found NaN in its result, float32 [1, 2]\n  input 1: float32 [1, 2], from inf");
    check_throws([&] { x* spoilt; }, "input 1: float32 [2], which already held NaN");
    CHECK_NOTHROW(cat({spoilt.view({2, 1}).clone(), spoilt.unsqueeze(1).to(kFloat16)}));
    CHECK_NOTHROW(log(zeros(1)));
    const AnomalyGuard inner(false);
    CHECK_NOTHROW(log(x));
  }
  CHECK(!is_anomaly_enabled());
}

TEST_CASE("anomaly mode names the first gradient that is NaN, before any leaf gets it") {
  const Tensor x = zeros(2).requires_grad_();
  const AnomalyGuard guard;
  const Tensor loss = (sqrt(x * 2) * 0).sum();
  check_throws([&] { loss.backward(); }, "sqrt backward: found NaN in the gradient of input 0, float32 [2]");
  CHECK(!x.grad().defined());
}

TEST_CASE("anomaly mode finds NaN where infinite gradients of both signs are summed") {
  const Tensor x = zeros(2).requires_grad_();
  const AnomalyGuard guard;
  check_throws([&] { (sqrt(x) - sqrt(x)).sum().backward(); }, "sqrt backward: found NaN in a sum of gradients");
  check_throws(
      [&] {
        (x + zeros({2, 2})).backward(tensor({{HUGE_VAL, 0.0}, {-HUGE_VAL, 0.0}}));
      },
      "add backward: found");
  sqrt(x).sum().backward();
  check_throws([&] { (-sqrt(x)).sum().backward(); }, "backward: found NaN in a leaf's grad, float32 [2]");
}

TEST_CASE("anomaly mode judges a custom op by its ends") {
  using Tensors = std::vector<Tensor>;
  const auto masked = [](autograd::Context& /*context*/, const Tensors& x) {
    return Tensors{where(x[0] > 0, log(x[0]), 0.0)};
  };
  const auto careless = [](autograd::Context& /*context*/, const Tensors& x) { return Tensors{log(-x[0] * x[0])}; };
  const Tensor x = tensor({-1.0, 2.0}).requires_grad_();
  const AnomalyGuard guard;
  check_throws([&] { autograd::custom_op("mine", {x}, careless, masked); }, "mine: found NaN");
  check_throws([&] { autograd::custom_op("mine", {x}, masked, careless)[0].sum().backward(); }, "mine backward: found");
  CHECK_NOTHROW(autograd::custom_op("mine", {x}, masked, masked)[0].backward(x.detach()));
}

TEST_CASE("to_dot draws each node once, and each tensor between them") {
  const Tensor weight = ones({3, 2}).requires_grad_();
  const Tensor hidden = linear(ones({4, 2}), weight);
  const Tensor loss = (hidden * hidden).sum();
  const std::string dot = autograd::to_dot(loss, {{"w\"&\\", weight}, {"hidden", hidden}});
  CHECK(count(dot, R"([label="w\"&amp;\\")") == 1);
  CHECK(count(dot, R"([label="hidden = linear"])") == 1);
  CHECK(count(dot, R"(n2 -> n1 [label=" float32 [4, 3]"])") == 2);
  CHECK(count(dot, "->") == 5);
  loss.backward();
  CHECK(count(autograd::to_dot(loss), "->") == 5);
  check_throws([] { autograd::to_dot(ones(1)); }, "has no graph");
}

}  // namespace
}  // namespace wick::test
