// Random numbers: known answers, distributions, and independence of threads, strides and variants.
#include "wick/random.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "kernels/random/threefry.h"
#include "tests/support/check.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick {
namespace {

using test::check_close;

constexpr int64_t kSamples = 1 << 18;
// Five standard errors of a mean of kSamples values whose standard deviation is 1.
constexpr double kSlack = 5.0 / (1 << 9);

double average(const Tensor& x) { return mean(x.to(kFloat64)).item<double>(); }

TEST_CASE("Threefry gives the published known answers") {
  CHECK(kernels::random_bits(0, 0) == 0x99ba4efe6b200159);
  CHECK(kernels::random_bits(~uint64_t{0}, ~uint64_t{0}) == 0xbb002be71cb996fc);
  CHECK(kernels::random_bits(0x0370734413198a2e, 0x85a308d3243f6a88) == 0x483df7a0c4923a9c);
}

TEST_CASE("restoring a generator's state repeats the draws") {
  manual_seed(7);
  const Tensor first = rand(100);
  const Generator::State state = default_generator().state();
  const Tensor second = rand(100);
  CHECK(!equal(first, second));
  default_generator().set_state(state);
  CHECK(equal(rand(100), second));
}

TEST_CASE("draws do not depend on the variant or on the strides") {
  const auto draw = [] {
    manual_seed(3);
    const Tensor uniform = rand({70, 501});
    const Tensor normal = randn({70, 501});
    return stack({uniform, normal, dropout(ones({70, 501}), 0.3)});
  };
  const Tensor tuned = draw();
  set_kernel_variant("reference");
  check_close(draw(), tuned, 1e-5, 2e-6);
  set_kernel_variant("");
  manual_seed(3);
  CHECK(equal(empty({501, 70}).t().uniform_(), tuned[0]));
}

TEST_CASE("rand, randn and randint have the right moments and ranges") {
  manual_seed(1);
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Tensor u = rand(kSamples, dtype);
    CHECK(u.max().item<double>() < 1);
    CHECK((-u).max().item<double>() <= 0);
    CHECK(std::abs(average(u) - 0.5) < kSlack / 2);
    const Tensor z = randn(kSamples, dtype).to(kFloat64);
    CHECK(std::abs(average(z)) < kSlack);
    CHECK(std::abs(average(z * z) - 1) < kSlack * std::sqrt(2));
    CHECK(std::abs(average(z * z * z * z) - 3) < kSlack * std::sqrt(96));
  }
  const Tensor dice = randint(-2, 4, kSamples);
  for (int face = -2; face < 4; ++face) CHECK(std::abs(average(dice == face) - 1.0 / 6) < kSlack / 2);
}

TEST_CASE("dropout masks are uncorrelated between places and between calls") {
  manual_seed(2);
  const auto signs = [] { return dropout(ones(kSamples + 4096), 0.5) - 1; };
  const Tensor a = signs();
  CHECK(std::abs(average(a * signs())) < kSlack);
  for (const int lag : {1, 2, 3, 8, 128, 256, 1024, 4096}) {
    CHECK(std::abs(average(a.slice(0, lag) * a.slice(0, 0, -lag))) < kSlack);
  }
  CHECK(std::abs(average(dropout(ones(kSamples), 0.1) == 0) - 0.1) < kSlack * 0.3);
  check_close(dropout(ones(100), 1), zeros(100));
}

TEST_CASE("every permutation is about equally likely") {
  Generator generator(5);
  std::map<std::vector<int64_t>, int> counts;
  for (int i = 0; i < 6000; ++i) ++counts[generator.permutation(3)];
  CHECK(counts.size() == 6);
  for (const auto& entry : counts) CHECK(std::abs(entry.second - 1000) < 150);
}

}  // namespace
}  // namespace wick
