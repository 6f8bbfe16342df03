// Weight initialization: gains, fixed patterns, and the moments and bounds of the random ones.
#include <cmath>
#include <numbers>

#include "tests/support/check.h"
#include "wick/nn.h"
#include "wick/random.h"

namespace wick::nn::init {
namespace {

using test::check_close;
using test::check_throws;

TEST_CASE("gains are PyTorch's") {
  CHECK(calculate_gain("leaky_relu", 0.2) == doctest::Approx(std::sqrt(2 / 1.04)).epsilon(1e-12));
  CHECK(calculate_gain("leaky_relu") == doctest::Approx(1.4141428569978354).epsilon(1e-12));
  CHECK(calculate_gain("tanh") == 5.0 / 3);
  CHECK(calculate_gain("conv2d") == 1);
  check_throws([] { calculate_gain("gelu"); }, "there is no nonlinearity");
}

TEST_CASE("fixed patterns go into parameters outside the graph") {
  const Tensor weight = randn({2, 3}).requires_grad_();
  check_close(eye_(weight), tensor({{1, 0, 0}, {0, 1, 0}}));
  check_close(ones_(weight), ones({2, 3}));
  CHECK(weight.is_leaf());
  check_close(dirac_(randn({4, 1, 3}).requires_grad_(), 2),
              tensor({{{0, 1, 0}}, {{0, 0, 0}}, {{0, 1, 0}}, {{0, 0, 0}}}));
  check_throws([] { dirac_(empty({3, 3, 3}), 2); }, "cannot be cut into 2 groups");
}

TEST_CASE("Xavier and Kaiming weights have the deviation that their fans call for") {
  manual_seed(0);
  const Tensor w = empty({200, 50, 3, 3});  // fan-in 450, fan-out 1800
  const auto check = [](const Tensor& weight, double deviation, bool uniform) {
    check_close(wick::std(weight), tensor(deviation), 0.01);
    const auto largest = abs(weight).max().item<double>();
    CHECK((uniform ? largest <= deviation * std::sqrt(3.0001) : largest > 3 * deviation));
  };
  check(xavier_uniform_(w, 2), 2 * std::sqrt(2.0 / 2250), true);
  check(xavier_normal_(w, 2), 2 * std::sqrt(2.0 / 2250), false);
  check(kaiming_uniform_(w, std::sqrt(5)), std::sqrt(1.0 / 3 / 450), true);
  check(kaiming_normal_(w, 0, FanMode::kFanOut, "relu"), std::sqrt(2.0 / 1800), false);
}

TEST_CASE("truncated normals keep their bounds and have the right mean, even far in a tail") {
  manual_seed(0);
  const auto density = [](double z) { return std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi); };
  const auto above = [](double z) { return std::erfc(z / std::sqrt(2)) / 2; };
  for (const auto& [low, high] :
       {std::pair(-2.0, 3.0), {-0.2, 1.5}, {0.5, 4.0}, {8.0, 8.2}, {8.0, 100.0}, {-5.0, -1.0}}) {
    const Tensor z = (trunc_normal_(empty(20000, kFloat64), 1, 2, 1 + 2 * low, 1 + 2 * high) - 1) / 2;
    CHECK(z.min().item<double>() >= low - 1e-12);
    CHECK(z.max().item<double>() <= high + 1e-12);
    const double expected = (density(low) - density(high)) / (above(low) - above(high));
    check_close(mean(z), tensor(expected), 0, 5 * wick::std(z).item<double>() / std::sqrt(20000));
  }
  check_throws([] { trunc_normal_(empty(1), 0, 1, 2, 1); }, "has no values from 2 to 1");
}

TEST_CASE("orthogonal weights are orthogonal, with no preferred sign") {
  manual_seed(0);
  const Tensor wide = orthogonal_(empty({5, 4, 3}), 2).flatten(1);
  check_close(matmul(wide, wide.t()), 4 * eye(5), 1e-5, 1e-5);
  const Tensor tall = orthogonal_(empty({70, 60}));
  check_close(matmul(tall.t(), tall), eye(60), 1e-5, 1e-5);
  int positive = 0;
  for (int i = 0; i < 200; ++i) positive += orthogonal_(empty({2, 2}))[0][0].item<float>() > 0 ? 1 : 0;
  CHECK(std::abs(positive - 100) < 35);
}

TEST_CASE("a sparse matrix has the same number of zeros in each column") {
  check_close(sum(sparse_(empty({10, 7}), 0.25) == 0, 0), full(7, 3));
}

}  // namespace
}  // namespace wick::nn::init
