// The channels-last format, and which results keep it.
#include "tests/support/check.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::test {
namespace {

constexpr MemoryFormat kLast = MemoryFormat::ChannelsLast;

TEST_CASE("channels-last changes the strides and not the values") {
  const Tensor x = randn({2, 3, 4, 5});
  const Tensor y = x.contiguous(kLast);
  CHECK(y.strides() == Shape{60, 1, 15, 3});
  CHECK(y.is_contiguous(kLast));
  CHECK_FALSE(y.is_contiguous());
  CHECK(y.contiguous(kLast).is_same(y));
  CHECK(y.contiguous().strides() == x.strides());
  CHECK(equal(x, y));
  check_throws([] { ones({2, 3}).contiguous(kLast); }, "4 dimensions");
}

TEST_CASE("elementwise ops, casts and copies keep the format") {
  for (const int64_t channels : {1, 3}) {
    const Tensor x = randn({2, channels, 4, 5}).contiguous(kLast);
    const Tensor scale = randn({channels, 1, 1});
    for (const Tensor& y : {x, relu(x), scale * x, scale.expand(x.sizes()) + x, x > 0, x.to(kFloat16), x.clone(),
                            zeros_like(x), rand_like(x), randn_like(x), x.slice(2, 0, 4, 2).clone()}) {
      CHECK(y.suggest_memory_format() == kLast);
      CHECK(y.is_contiguous(kLast));
    }
    CHECK(relu(randn({2, channels, 4, 5})).suggest_memory_format() == MemoryFormat::Contiguous);
  }
}

TEST_CASE("joining, flipping and padding keep the format") {
  const Tensor x = randn({2, 3, 4, 5}).contiguous(kLast);
  for (const Tensor& y : {cat({x, x}, 1), flip(x, 3), pad(x, {1, 2}), pad(x, {1, 2, 1, 0}, "reflect")}) {
    CHECK(y.is_contiguous(kLast));
  }
  CHECK(cat({x, x.contiguous()}, 1).is_contiguous());
  check_close(cat({x, x}, 1), cat({x.contiguous(), x}, 1), 0, 0);
}

TEST_CASE("a grad is contiguous, and random values do not depend on the format") {
  const Tensor x = randn({2, 3, 4, 5}).requires_grad_();
  const Tensor weight = randn({2, 3, 4, 5}).contiguous(kLast);
  (x.contiguous(kLast) * weight).backward(ones_like(weight));
  CHECK(x.grad().is_contiguous());
  check_close(x.grad(), weight);

  manual_seed(3);
  const Tensor expected = rand(x.sizes());
  manual_seed(3);
  check_close(weight.uniform_(), expected);
}

}  // namespace
}  // namespace wick::test
