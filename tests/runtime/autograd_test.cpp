// The autograd engine: graphs, their lifetime, and in-place changes through views. tests/ops checks each op's gradient.
#include <pthread.h>

#include <functional>
#include <random>

#include "tests/support/check.h"
#include "wick/attention.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick {
namespace {

using test::check_close;
using test::check_throws;

Tensor leaf(const NestedList& values) { return tensor(values, kFloat32).requires_grad_(); }

TEST_CASE("gradients add up over paths and over calls") {
  const Tensor x = leaf({1, 2});
  const Tensor y = x * x;
  sum(y * x + y).backward();
  check_close(x.grad(), tensor({5, 16}));
  const Tensor handle = x.grad();  // NOLINT(performance-unnecessary-copy-initialization): the copy is the point
  sum(x).backward();
  check_close(handle, tensor({6, 17}));
  CHECK(x.is_leaf());
  CHECK(!y.is_leaf());
  CHECK(!y.grad().defined());
}

TEST_CASE("leaves never share a gradient with each other or with the caller") {
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({3, 4});
  const Tensor upstream = ones(2);
  (a + b + a).backward(upstream);
  a.grad().mul_(5);
  b.grad().mul_(3);
  check_close(a.grad(), tensor({10, 10}));
  check_close(b.grad(), tensor({3, 3}));
  check_close(upstream, tensor({1, 1}));
}

TEST_CASE("backward frees the graph unless it is retained") {
  const Tensor x = randn(10000).requires_grad_();
  const int64_t before = memory_stats().allocated;
  const Tensor loss = sum(exp(sin(x)));
  loss.backward({}, true);
  loss.backward();
  check_close(x.grad(), 2 * exp(sin(x)) * cos(x));
  x.mutable_grad() = {};
  CHECK(memory_stats().allocated - before < 1000);
  check_throws([&] { loss.backward(); }, "pass retain_graph");
  CHECK(!x.grad().defined());
}

TEST_CASE("a graph that is dropped leaks nothing, even with second derivatives and in-place ops") {
  const int64_t before = memory_stats().allocated;
  {
    const Tensor x = leaf({1, 2});
    const Tensor y = exp(x) * 1;
    y.add_(y * y);
    sum(tanh(x)).backward({}, {}, true);
  }
  CHECK(memory_stats().allocated == before);
}

TEST_CASE("an op keeps only what a needed gradient reads") {
  const Tensor frozen = randn({64, 64});
  const Tensor x = randn({1000, 64}).requires_grad_();
  const int64_t before = memory_stats().allocated;
  const Tensor loss = sum(linear(linear(x, frozen), frozen));
  CHECK(memory_stats().allocated - before < 1000);
  loss.backward();
  CHECK(x.grad().defined());
  CHECK(!frozen.grad().defined());
}

TEST_CASE("no-grad scopes nest and record nothing") {
  const Tensor x = leaf({1});
  {
    const NoGradGuard off;
    CHECK(!(x * 2).requires_grad());
    {
      const AutoGradMode on(true);
      CHECK((x * 2).requires_grad());
    }
    x.add_(1);
  }
  CHECK(is_grad_enabled());
  check_close(x, tensor({2}));
  check_throws([&] { x.detach().backward(); }, "depends on nothing that requires a gradient");
  check_throws([] { leaf({1, 2}).backward(); }, "needs a gradient argument");
  check_throws([] { arange(2).requires_grad_(); }, "only floating-point tensors");
}

TEST_CASE("changing a saved tensor is caught, through views and detached handles too") {
  const std::function<void(const Tensor&)> changes[] = {[](const Tensor& y) { y.add_(1); },
                                                        [](const Tensor& y) { y[0].zero_(); },
                                                        [](const Tensor& y) {
                                                          y.detach().view({2, 1}).t().mul_(2);
                                                        },
                                                        [](const Tensor& y) { y.detach().normal_(); }};
  for (const auto& change : changes) {
    const Tensor y = exp(leaf({1, 2}));
    const Tensor loss = sum(y);
    change(y);
    check_throws([&] { loss.backward(); }, "that the gradient of exp needs was changed in place");
  }
}

TEST_CASE("a leaf and its views cannot be changed while gradients are on") {
  const Tensor x = leaf({1, 2});
  check_throws([&] { x.mul_(2); }, "mul_: cannot change a leaf");
  check_throws([&] { x[0].zero_(); }, "cannot change a leaf");
  const Tensor y = x * 1;
  Tensor untracked;
  {
    const NoGradGuard off;
    untracked = y[0];
  }
  check_throws([&] { untracked.copy_(x[1]); }, "a view that was made with gradients off");
  check_close(x, tensor({1, 2}));
  check_close(y, tensor({1, 2}));
}

TEST_CASE("a write through one view reaches the gradients of its base and of older views") {
  const Tensor x = leaf({{1, 2}, {3, 4}});
  const Tensor w = leaf({10, 20});
  const Tensor base = x * 1;
  const Tensor column = base.t()[0];
  base[1].mul_(w);
  sum(column).backward();
  check_close(x.grad(), tensor({{1, 0}, {10, 0}}));
  check_close(w.grad(), tensor({3, 0}));

  const Tensor constant = zeros(3);
  const Tensor repeated = constant.expand({2, 3});
  constant.slice(0, 1).copy_(w);
  w.mutable_grad() = {};
  sum(repeated * repeated).backward();
  check_close(w.grad(), tensor({40, 80}));
}

TEST_CASE("random programs of views and in-place ops match finite differences") {
  const auto program = [](const Tensor& x, unsigned seed) {
    std::mt19937 random(seed);
    const Tensor base = x * 1;
    std::vector<Tensor> views;
    for (int i = 0; i < 4; ++i) {
      const Tensor whole = random() % 2 == 0 ? base.t() : base.view(16).view({4, 4});
      const Tensor rows = random() % 2 == 0 ? whole.chunk(2)[random() % 2] : whole.narrow(0, random() % 3, 2);
      views.push_back(rows.slice(1, random() % 2, {}, 2));
    }
    for (int step = 0; step < 4; ++step) {
      const Tensor& target = views[random() % 4];
      const Tensor& other = views[random() % 4];
      switch (random() % 5) {
        case 0: target.add_(other, 0.5); break;
        case 1: target.mul_(other); break;
        case 2: target.copy_(other[0]); break;
        case 3: target[1].fill_(0.25); break;
        default: base.mul_(0.9);
      }
    }
    return sum(sin(base)) + sum(views[0] * views[1]);
  };
  manual_seed(0);
  for (unsigned seed = 0; seed < 100; ++seed) {
    const Tensor x = rand({4, 4}, kFloat64).requires_grad_();
    const Tensor step = randn({4, 4}, kFloat64) * 1e-6;
    program(x, seed).backward();
    check_close(sum(x.grad() * step) * 2e6, (program(x + step, seed) - program(x - step, seed)) * 1e6, 1e-6, 1e-7);
  }
}

TEST_CASE("an argument for which an op has no gradient is refused if it needs one") {
  const Tensor x = ones({2, 2});
  const Tensor mask = zeros({2, 2}).requires_grad_();
  check_throws([&] { attention(x, x, x, {.mask = mask}); }, "there is no gradient for the mask");
  const NoGradGuard off;
  check_close(attention(x, x, x, {.mask = mask}), x);
}

TEST_CASE("deep graphs are walked and destroyed on a small stack") {
  const auto body = [](void* /*unused*/) -> void* {
    const Tensor x = leaf({1, 1});
    Tensor y = x;
    for (int i = 0; i < 500000; ++i) y = y + 1;
    y = x;  // drops the chain without backward
    for (int i = 0; i < 20000; ++i) y = cat(y.split(1));
    y = x;
    for (int i = 0; i < 20000; ++i) y = cat(y.split(1)) * x;
    sum(y).backward({}, true);
    check_close(x.grad(), tensor({20001, 20001}));
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, body, nullptr) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

TEST_CASE("a result made with gradients off can take a recorded change, even if the op made it as a view") {
  const Tensor x = ones({2, 3, 3});
  std::vector<Tensor> results;
  {
    const NoGradGuard no_grad;
    const Packing packing({2});
    results = {matmul(x, x),
               matmul(x[0], x[0][0]),
               attention(x, x, x),
               packed_attention(x, x, x, packing, packing),
               x.transpose(0, 1).reshape(-1),
               softmax(ones({3, 1}), 0)};
  }
  const Tensor source = leaf({1, 2});
  sum(source.view({2, 1}) * 2).backward();
  results.push_back(source.grad());

  for (const Tensor& y : results) {
    const Tensor w = leaf({1});
    y.add_(w);
    sum(y).backward();
    CHECK(w.grad().item<int64_t>() == y.numel());
  }
}

TEST_CASE("a view that set_data() has left outside its base cannot record a change") {
  const Tensor x = zeros(1000);
  const Tensor front = x.narrow(0, 0, 2);
  x.set_data(x.narrow(0, 998, 2));
  check_throws([&] { front.copy_(leaf({1, 2})); }, "set_data() has moved");
}

}  // namespace
}  // namespace wick
