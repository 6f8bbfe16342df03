// grad(), hooks, retained gradients and custom ops.
#include "tests/support/check.h"
#include "wick/autograd.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick::autograd {
namespace {

using test::check_close;
using test::check_throws;
using Tensors = std::vector<Tensor>;

Tensor leaf(const NestedList& values) { return tensor(values, kFloat32).requires_grad_(); }

TEST_CASE("grad gives the gradients of leaves and of inner tensors, and changes no grad") {
  const Tensor x = leaf({1, 2});
  const Tensor y = x * x;
  y.retain_grad();
  const Tensors gradients = grad({sum(y * x), y}, {x, y, y}, {{}, tensor({10.0, 10.0})});
  check_close(gradients[0], tensor({23, 52}));
  check_close(gradients[1], tensor({11, 12}));
  check_close(gradients[2], tensor({11, 12}));
  CHECK(!x.grad().defined());
  CHECK(!y.grad().defined());
  check_close(grad({x}, {x}, {tensor({3.0, 4.0})})[0], tensor({3, 4}));
}

TEST_CASE("grad nests to any order") {
  const Tensor x = leaf(2);
  Tensor derivative = pow(x, 4);
  for (const double expected : {32, 48, 48, 24}) {
    derivative = grad({derivative}, {x}, {}, {}, true)[0];
    check_close(derivative, tensor(expected));
  }
}

TEST_CASE("grad runs and frees only the nodes that lead to its inputs") {
  const Tensor x = leaf({1, 2});
  const Tensor w = leaf({3, 4});
  const Tensor other = gelu(w);  // it would refuse create_graph
  const Tensor loss = sum(other * x);
  check_close(grad({loss}, {x}, {}, {}, true)[0], other);
  grad({loss}, {x});
  sum(other).backward();
  CHECK(w.grad().defined());
}

TEST_CASE("an unused input is an error that leaves the graph whole, unless it is allowed") {
  const Tensor x = leaf({1, 2});
  const Tensor unused = leaf(1);
  const Tensor loss = sum(x * x);
  check_throws([&] { grad({loss}, {x, unused}); }, "do not depend on input 1");
  check_throws([&] { grad({loss}, {ones(1)}); }, "input 0 requires no gradient");
  const Tensors gradients = grad({loss}, {x, unused}, {}, {}, false, true);
  check_close(gradients[0], tensor({2, 4}));
  CHECK(!gradients[1].defined());
}

TEST_CASE("hooks see the whole gradient once, in order, and may replace it") {
  const Tensor x = leaf({1, 2});
  const Tensor y = x * 3;
  Tensors seen;
  const size_t doubling = y.register_hook([](const Tensor& gradient) { return gradient * 2; });
  y.register_hook([&](const Tensor& gradient) { seen.push_back(gradient); });
  x.register_hook([](const Tensor& gradient) { return gradient + 100; });
  y.retain_grad();
  sum(y + y * y).backward();
  REQUIRE(seen.size() == 1);
  check_close(seen[0], tensor({14, 26}));
  check_close(y.grad(), tensor({14, 26}));
  check_close(x.grad(), tensor({142, 178}));

  y.remove_hook(doubling);
  check_close(grad({sum(y)}, {x})[0], tensor({103, 103}));
  y.register_hook([](const Tensor& gradient) { return sum(gradient); });
  check_throws([&] { sum(y).backward(); }, "a hook turned a float32 gradient [2] into float32 []");
}

TEST_CASE("hooks and retained gradients belong to one piece of a split") {
  const Tensor x = leaf({1, 2});
  const Tensors pieces = (x * 1).split(1);
  pieces[1].register_hook([](const Tensor& gradient) { return -gradient; });
  pieces[0].retain_grad();
  (pieces[0] * pieces[1]).backward();
  check_close(x.grad(), tensor({2, -1}));
  check_close(pieces[0].grad(), tensor({2}));
}

TEST_CASE("a retained gradient is that of the tensor's latest values") {
  const Tensor y = leaf({1, 2}) * 1;
  y.retain_grad();
  y.mul_(5);
  sum(y).backward();
  check_close(y.grad(), tensor({1, 1}));
}

// Gives the index of the largest element, e^x, and scale * x.
Tensors three_results(const Tensor& x, const Tensor& scale) {
  return custom_op(
      "three_results", {x, scale},
      [](Context& context, const Tensors& in) {
        const Tensor y = exp(in[0]);
        context.save_for_backward({in[0], in[1], y});
        return Tensors{argmax(in[0]), y, in[0] * in[1]};
      },
      [](Context& context, const Tensors& dy) {
        const Tensors saved = context.saved_tensors();
        return Tensors{dy[1] * saved[2] + dy[2] * saved[1], context.needs_input_grad(1) ? dy[2] * saved[0] : Tensor()};
      });
}

TEST_CASE("a custom op has first and second derivatives, and leaks nothing") {
  const int64_t before = memory_stats().allocated;
  {
    const Tensor x = leaf({1, 2});
    const Tensor scale = leaf(3);
    const Tensors y = three_results(x, scale);
    CHECK(!y[0].requires_grad());
    const Tensors first = grad({sum(y[1] + y[2])}, {x, scale}, {}, {}, true);
    check_close(first[0], exp(x) + 3);
    check_close(first[1], tensor(3));
    const Tensors second = grad({sum(first[0])}, {x, scale});
    check_close(second[0], exp(x));
    check_close(second[1], tensor(2));
  }
  CHECK(memory_stats().allocated == before);
}

TEST_CASE("a custom op may return its input, and its mistakes are named") {
  const Pass same = [](Context& /*context*/, const Tensors& in) { return in; };
  const Tensor x = leaf({1, 2});
  const auto with_gradients = [&](const Tensors& gradients) {
    return custom_op("mine", {x}, same, [=](Context& /*context*/, const Tensors& /*dy*/) { return gradients; })[0];
  };
  sum(with_gradients({tensor({-1.0, -1.0})})).backward();
  check_close(x.grad(), tensor({-1, -1}));
  CHECK(x.is_leaf());
  check_throws([&] { with_gradients({}).add_(1); }, "cannot record a change");
  check_throws([&] { sum(with_gradients({})).backward(); }, "mine: backward returned 0 gradients for 1 inputs");
  check_throws([&] { sum(with_gradients({ones(1)})).backward(); }, "has the shape [1], not [2]");

  const Pass mutate = [](Context& /*context*/, const Tensors& in) { return Tensors{in[0].add_(1)}; };
  check_throws([&] { custom_op("mine", {x * 1}, mutate, same); }, "forward changed an input in place");
  const Tensor y = three_results(x, ones({}))[1];
  y.detach().zero_();
  check_throws([&] { sum(y).backward(); }, "the gradient of three_results needs was changed in place");
}

}  // namespace
}  // namespace wick::autograd
