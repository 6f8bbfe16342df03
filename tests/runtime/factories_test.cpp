// The factories that make more than one value.
#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

TEST_CASE("linspace includes both ends exactly") {
  check_close(linspace(1, 2, 5), tensor({1.0, 1.25, 1.5, 1.75, 2.0}), 0, 0);
  CHECK(linspace(0.1, 0.7, 7, kFloat64)[6].item<double>() == 0.7);
  check_close(linspace(3, 9, 1), tensor({3}));
  check_throws([] { linspace(0, 1, -1); }, "negative");
}

TEST_CASE("eye fills the diagonal of wide, tall and empty matrices") {
  check_close(eye(2, 3), tensor({{1, 0, 0}, {0, 1, 0}}));
  check_close(eye(4, 2), tensor({{1, 0}, {0, 1}, {0, 0}, {0, 0}}));
  CHECK(eye(0).sizes() == Shape{0, 0});
}

TEST_CASE("randperm holds each number once") {
  const Tensor order = randperm(100);
  CHECK_FALSE(equal(order, arange(100)));
  check_close(std::get<0>(sort(order)), arange(100));
  check_throws([] { randperm(300, kUInt8); }, "does not fit");
}

TEST_CASE("one_hot counts the classes itself unless it is told") {
  check_close(one_hot(tensor({2, 0})), tensor({{0, 0, 1}, {1, 0, 0}}));
  check_throws([] { one_hot(tensor({2}), 2); }, "out of range");
}

}  // namespace
}  // namespace wick::test
