// The elementary functions of each SIMD variant against the C library's in double, to the last bits.
#include <cmath>
#include <functional>

#include "runtime/ops/rare.h"
#include "tests/kernels/guarded.h"
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using Floats = std::vector<float>;
constexpr double kUnit = 0x1p-23;  // from one to two units in the last place

void for_each_variant(const std::function<void()>& body) {
  for (const std::string& variant : kernel_variants()) {
    if (variant == "eigen" || variant == "reference") continue;
    INFO(variant);
    set_kernel_variant(variant);
    body();
  }
  set_kernel_variant("");
}

// Sizes whose logarithms are uniform from 2^low to 2^high.
Floats spread(Dice& dice, double low, double high, bool signs) {
  Floats values(20'000);
  for (float& value : values) {
    const double size = std::exp2(low + (high - low) * (dice.signed_unit() + 1) / 2);
    value = static_cast<float>(signs && dice.one_in(2) ? -size : size);
  }
  return values;
}

const Floats kEdges = {0.0F, -0.0F, 1, -1, 2, -2, 3, -3, 0.5F, -0.5F, 1e30F, -1e30F, 1e-30F, INFINITY, -INFINITY, NAN};

// A result beyond the normal floats must be zero or infinite, and every sign must be right.
void check_results(const Tensor& actual, double units, const std::function<double(size_t)>& formula) {
  const float* values = actual.data_ptr<float>();
  for (int64_t i = 0; i < actual.numel(); ++i) {
    const double exact = formula(i);
    const auto rounded = static_cast<float>(std::abs(exact) < 0x1p-126 ? exact * 0 : exact);
    const bool near = values[i] == rounded || std::abs(values[i] - exact) <= units * kUnit * std::abs(exact);
    if (std::isnan(exact) ? std::isnan(values[i]) : near && std::signbit(values[i]) == std::signbit(exact)) continue;
    FAIL_CHECK("element " << i << " is " << values[i] << ", off by " << (values[i] / exact - 1) / kUnit << " units");
    return;
  }
}

TEST_CASE("sine and cosine keep their digits near their zeros and far out") {
  Dice dice(1);
  Floats zeros;
  for (int n = 1; n < 200'000; n += 1 + n / 3000) zeros.push_back(static_cast<float>(n * M_PI / 2));
  for (const Floats& x : {spread(dice, -30, 3, true), spread(dice, 0, 24, true), zeros, kEdges}) {
    for_each_variant([&] {
      check_results(sin(tensor(x)), 1.5, [&](size_t i) { return std::sin(double{x[i]}); });
      check_results(cos(tensor(x)), 1.5, [&](size_t i) { return std::cos(double{x[i]}); });
    });
  }
}

TEST_CASE("the arctangent keeps its digits on both sides of where its argument is reduced") {
  Dice dice(4);
  for (const Floats& x : {spread(dice, -40, 40, true), spread(dice, -2, 2, true), kEdges}) {
    for_each_variant([&] { check_results(atan(tensor(x)), 2, [&](size_t i) { return std::atan(double{x[i]}); }); });
  }
}

TEST_CASE("logarithms to the bases 2 and 10 are rounded from nearly exact values") {
  Dice dice(2);
  for (const Floats& x : {spread(dice, -125, 127, true), spread(dice, -1, 1, false), kEdges}) {
    for_each_variant([&] {
      check_results(tensor(x).log2(), 0.51, [&](size_t i) { return std::log2(double{x[i]}); });
      check_results(tensor(x).log10(), 0.51, [&](size_t i) { return std::log10(double{x[i]}); });
    });
  }
  for_each_variant([] {
    check_close(tensor(Floats{1, 10, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10}).log10(), arange(11), 0, 0);
  });
}

TEST_CASE("so are powers, with the C library's answers at the edges") {
  Dice dice(3);
  Floats whole(20'000);
  for (float& value : whole) value = static_cast<float>(dice.between(-12, 12));
  Floats bases;
  Floats exponents;
  for (const float base : kEdges) {
    bases.insert(bases.end(), kEdges.size(), base);
    exponents.insert(exponents.end(), kEdges.begin(), kEdges.end());
  }
  const std::pair<Floats, Floats> problems[] = {{spread(dice, -20, 20, true), spread(dice, -8, 8, true)},
                                                {spread(dice, -0.01, 0.01, false), spread(dice, 4, 16, true)},
                                                {spread(dice, -125, 127, true), whole},
                                                {spread(dice, -4, 4, true), whole},
                                                {bases, exponents}};
  for (const auto& problem : problems) {
    const auto exact = [&](size_t i) { return std::pow(double{problem.first[i]}, double{problem.second[i]}); };
    for_each_variant([&] { check_results(tensor(problem.first).pow(tensor(problem.second)), 0.51, exact); });
  }
  for_each_variant([] { check_close(pow(arange(-100.0, 100.0), 3), pow(arange(-100, 100), 3), 0, 0); });
}

}  // namespace
}  // namespace wick::test
