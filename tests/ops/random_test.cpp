// The distributions of the random ops, which no row can check, since a row's reference knows the draws.
#include <cmath>

#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr int64_t kDraws = 50000;

// Checks how often `events` holds, to within five standard deviations.
void check_share(const Tensor& events, double probability) {
  const double deviation = std::sqrt(probability * (1 - probability) / static_cast<double>(events.numel()));
  check_close(mean(events.to(kFloat64)), full({}, probability, kFloat64), 0, 5 * deviation);
}

// Checks that neighbours fall on the same side of `middle` as often as independent draws do.
void check_independent(const Tensor& draws, double middle) {
  for (const int64_t lag : {1, 8, 16384}) {
    check_share((draws.slice(0, lag) < middle) == (draws.slice(0, 0, -lag) < middle), 0.5);
  }
}

void for_each_setting(const std::function<void(const Tensor& ones)>& check) {
  for (const Device device : devices()) {
    for (const std::string& variant : kernel_variants()) {
      set_kernel_variant(variant);
      for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
        INFO(device.str(), ", ", variant, ", ", std::string(to_string(dtype)));
        manual_seed(kSeed);
        check(ones(kDraws, TensorOptions(dtype).device(device)));
      }
    }
  }
  set_kernel_variant("");
}

TEST_CASE("uniform_ is uniform, and never reaches 1") {
  for_each_setting([](const Tensor& x) {
    x.uniform_();
    for (const double bound : {0.0, 0.125, 0.5, 0.75, 1.0}) check_share(x < bound, bound);
    check_independent(x, 0.5);
  });
}

TEST_CASE("normal_ is normal") {
  for_each_setting([](const Tensor& x) {
    x.normal_();
    for (const double bound : {-3.0, -1.0, 0.0, 0.5, 2.0}) check_share(x < bound, std::erfc(-bound / std::sqrt(2)) / 2);
    check_independent(x, 0);
  });
}

TEST_CASE("dropout drops its share, and each call drops other elements") {
  for_each_setting([](const Tensor& x) {
    const Tensor y = dropout(x, 0.75);
    check_share(y == 0, 0.75);
    check_share((y == 0) + (y == 4), 1);
    check_independent(dropout(x, 0.5), 1);
    check_share(dropout(x, 0.5) == dropout(x, 0.5), 0.5);
    check_close(dropout(x, 0.5, /*train=*/false), x, 0, 0);
  });
}

TEST_CASE("random values do not depend on the number of threads") {
  const int usual = get_num_threads();
  const auto draw_with = [](int threads, const Tensor& like) {
    set_num_threads(threads);
    manual_seed(kSeed);
    return stack({empty_like(like).uniform_(), empty_like(like).normal_()});
  };
  for_each_setting([&](const Tensor& x) { check_close(draw_with(3, x), draw_with(1, x), 0, 0); });
  set_num_threads(usual);
}

}  // namespace
}  // namespace wick::test
