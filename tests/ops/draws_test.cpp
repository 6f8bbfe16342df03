// No draw lies outside its range, however its dtype rounds.
#include <cmath>

#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "wick/nn/init.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr int64_t kDraws = 4096;

Tensor room(DType dtype) {
  manual_seed(kSeed);
  return empty(kDraws, TensorOptions(dtype).device(tested_device()));
}

void check_within(const Tensor& x, double from, double to) {
  INFO(std::string(to_string(x.dtype())), " from ", from, " up to ", to);
  CHECK(amin(x).item<double>() >= from);
  CHECK(amax(x).item<double>() < to);
}

TEST_CASE("uniform_ never gives its open bound, or less than its closed one") {
  for (const std::string& variant : kernel_variants(kCPU)) {
    INFO(variant);
    set_kernel_variant(variant);
    for (const DType dtype : {kBFloat16, kFloat16, kFloat32, kFloat64}) {
      for (const auto& [from, to] : {std::pair(5.0, 6.0), {-6, -5}, {-1, 0}, {0.1, 0.3}, {0.09, 0.1}, {1000, 1008}}) {
        const Tensor x = room(dtype).uniform_(from, to);
        check_within(x, from, to);
        CHECK(all(x < to).item<bool>());  // which rounds the bound to the dtype
      }
    }
    check_within(room(kFloat32).uniform_(1e7, 1e7 + 4), 1e7, 1e7 + 4);
    check_within(room(kFloat64).uniform_(1e15, 1e15 + 1), 1e15, 1e15 + 1);
    check_within(room(kFloat16).uniform_(0, 1e-6), 0, 1e-6);
    check_close(room(kFloat32).uniform_(0.1, 0.1), full(kDraws, 0.1), 0, 0);
  }
  set_kernel_variant("");
}

TEST_CASE("each 16-bit value of a uniform range is as likely as the others") {
  for (const double from : {5.0, -6.0}) {
    const Tensor x = room(kBFloat16).uniform_(from, from + 1).cpu();
    const Tensor counts = sum(x.unsqueeze(1) == arange(from, from + 1, 1.0 / 32), 0);
    check_close(counts, full(32, kDraws / 32), 0, 45);  // four deviations
  }
}

TEST_CASE("a range that the dtype cannot hold is refused") {
  check_throws([] { room(kFloat16).uniform_(0, 1e6); }, "does not fit in float16");
  check_throws([] { room(kFloat32).uniform_(-3e38, 3e38); }, "does not fit in float32");
  check_throws([] { room(kBFloat16).uniform_(5.001, 5.002); }, "bfloat16 has no value");
  check_throws([] { room(kFloat16).random_(100000); }, "does not fit in float16");
  check_throws([] { room(kBFloat16).random_(257, 258); }, "bfloat16 has no integer");
  check_throws([] { room(kBool).random_(5); }, "does not fit in bool");
  check_throws([] { randperm(1000, kBFloat16); }, "does not hold each integer");
}

TEST_CASE("integers that are drawn as floats stay in their range") {
  check_within(room(kBFloat16).random_(1000), 0, 1000);
  check_within(room(kBFloat16).random_(-1003, -990), -1003, -990);
  check_within(room(kFloat16).random_(4097, 4112), 4097, 4112);
  check_within(randint(1 << 25, (1 << 25) + 8, kDraws, kFloat32), 0x1p25, 0x1p25 + 8);
  check_within(randint(int64_t{1} << 60, (int64_t{1} << 60) + 512, kDraws, kFloat64), 0x1p60, 0x1p60 + 512);
  CHECK(amax(room(kBFloat16).random_(256)).item<double>() == 255);
}

TEST_CASE("a truncated normal stays within bounds that its dtype cannot hold") {
  check_within(nn::init::trunc_normal_(room(kBFloat16), 0, 1, -0.1, 0.1), -0.1, 0.1);
}

TEST_CASE("multinomial never draws a weight of zero") {
  manual_seed(kSeed);
  const Tensor weights = tensor({0.0, 1e-37, 0.0, 0.0, 3e38, 3e38, 0.0}, tested_device()).expand({300, 7});
  CHECK(all(gather(weights, 1, weights.multinomial(5, true)) > 0).item<bool>());
  CHECK(all(gather(weights, 1, weights.multinomial(3)) > 0).item<bool>());
  check_throws([&] { weights.multinomial(4); }, "each row needs 4 above zero");
}

}  // namespace
}  // namespace wick::test
