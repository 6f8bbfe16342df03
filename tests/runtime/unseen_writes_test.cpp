// A write that the graph would miss is an error, and freezing a tensor loses none of its hooks.
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

template <class Make>
Tensor without_gradients(Make make) {
  const NoGradGuard no_grad;
  return make();
}

TEST_CASE("a view that was made with gradients off takes no write with them on") {
  const Tensor w = ones(3).requires_grad_();
  const Tensor y = w * 2;
  const Tensor views[] = {
      without_gradients([&] { return y.slice(0, 0, 2); }),
      without_gradients([&] {
        return y.view({3, 1}).t()[0].narrow(0, 0, 2);
      }),
      without_gradients([&] { return y.slice(0, 0, 3); }).slice(0, 0, 2),
      without_gradients([&] { return w.slice(0, 0, 2); }),
      y.slice(0, 0, 2).detach_(),
  };
  for (const Tensor& v : views) {
    const std::function<void()> writes[] = {
        [&] { v.mul_(10); },
        [&] { v.zero_(); },
        [&] { v.copy_(zeros(2)); },
        [&] { v.uniform_(); },
        [&] { v.clamp_(0, 0); },
        [&] { v.neg_(); },
        [&] { v.bernoulli_(); },
        [&] { v.index_put_({tensor({0})}, 7); },
        [&] { v.masked_fill_(v > 0, 7); },
        [&] { v.index_add_(0, tensor({0}), ones(1)); },
    };
    for (const auto& write : writes) check_throws(write, "made with gradients off");
  }
  check_close(y, full(3, 2.0));
  check_close(w, ones(3));
}

TEST_CASE("such a view takes writes that no graph can miss") {
  const Tensor w = ones(3).requires_grad_();
  without_gradients([&] { return w.slice(0, 0, 2).mul_(10); });
  check_close(w, tensor({10.0, 10.0, 1.0}));
  const Tensor plain = ones(3);
  without_gradients([&] { return plain[0]; }).mul_(5);
  check_close(plain, tensor({5.0, 1.0, 1.0}));
  without_gradients([&] { return w.expand({2, 3}).reshape(6); }).zero_();  // a copy
  check_close(w, tensor({10.0, 10.0, 1.0}));
}

TEST_CASE("results of a custom op that share memory take no write") {
  const auto forward = [](autograd::Context& /*context*/, const std::vector<Tensor>& x) {
    const Tensor y = x[0] * 2;
    return std::vector{y, y.slice(0, 0, 1)};
  };
  const auto backward = [](autograd::Context& /*context*/, const std::vector<Tensor>& dy) {
    return std::vector{dy[0] * 2};
  };
  for (const Tensor& y : autograd::custom_op("both", {ones(3).requires_grad_()}, forward, backward)) {
    check_throws([&] { y.mul_(10); }, "cannot record a change");
  }
}

TEST_CASE("a hook outlasts freezing") {
  const Tensor w = ones(2).requires_grad_();
  w.register_hook([](const Tensor& gradient) { return gradient * 10; });
  const size_t second = w.register_hook([](const Tensor& gradient) { return gradient * 7; });
  w.requires_grad_(false);
  w.remove_hook(second);
  sum(w.requires_grad_(true)).backward();
  check_close(w.grad(), full(2, 10.0));
  sum(w.detach_().requires_grad_(true)).backward();
  check_close(w.grad(), full(2, 20.0));
}

}  // namespace
}  // namespace wick::test
