// Python's indexing. The op table checks its gradients.
#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

using namespace indexing;

Tensor counting() { return arange(24).view({2, 3, 4}); }

TEST_CASE("integers, slices, None and the ellipsis give views") {
  const Tensor x = counting();
  check_close(x.index({-1, Slice(None, None, 2), None, Slice(1, -1)}), tensor({{{13, 14}}, {{21, 22}}}));
  CHECK(x.index({None, Ellipsis, 0}).sizes() == Shape{1, 2, 3});
  x.index({Ellipsis, 1}).fill_(-1);
  CHECK(sum(x == -1).item<int64_t>() == 6);
}

TEST_CASE("tensors of indices stand in their place when adjacent, and else in front") {
  const Tensor x = counting();
  check_close(x.index({Slice(), tensor({0, -1}), tensor({1, 2})}), tensor({{1, 10}, {13, 22}}));
  check_close(x.index({tensor({1, 0}), Slice(), tensor({0, 3})}), tensor({{12, 16, 20}, {3, 7, 11}}));
}

TEST_CASE("a mask covers as many dimensions as it has") {
  const Tensor x = counting();
  check_close(x.index({x > 21}), tensor({22, 23}));
  check_close(x.index({x.select(2, 0) >= 16, 3}), tensor({19, 23}));
}

TEST_CASE("assignment broadcasts, and of two values for one place the last stays") {
  const Tensor x = zeros({3, 2});
  x.index_put_({Slice(1)}, tensor({1.0, 2.0}));
  x.index_put_({tensor({0, 0}), 1}, tensor({5.0, 6.0}));
  x.index_put_({x == 1}, -1);
  check_close(x, tensor({{0, 6}, {-1, 2}, {-1, 2}}));
}

TEST_CASE("a bad index is an error that changes nothing") {
  const Tensor x = counting();
  check_throws([&] { x.index({0, 0, 0, 0}); }, "too many indices");
  check_throws([&] { x.index({Ellipsis, Ellipsis}); }, "one ellipsis");
  check_throws([&] { x.index({ones(2)}); }, "float32");
  check_throws([&] { x.index({ones(3, kBool)}); }, "does not match");
  check_throws([&] { x.index_put_({tensor({0, -3})}, 7); }, "index -3 is out of range");
  check_throws([&] { x.index_put_({0}, ones({2, 1, 4})); }, "cannot put");
  check_close(x, counting());
}

TEST_CASE("a uint8 index, which PyTorch takes for a mask, is refused") {
  check_throws([] { arange(2).index({tensor({1, 0}, kUInt8)}); }, "convert it to bool or int64");
}

}  // namespace
}  // namespace wick::test
