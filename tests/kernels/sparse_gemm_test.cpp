// Checks the products that skip zeros against the dense reference.
#include "kernels/sparse_gemm/sparse_gemm.h"

#include <cmath>

#include "tests/kernels/guarded.h"

namespace wick::test {
namespace {

using kernels::GemmArgs;
using kernels::sampled_gemm;
using kernels::SampledGemmArgs;
using kernels::sparse_gemm;

// Positive values in about so many places of a hundred. Here and there a run of them fills a whole word of bits.
Guarded mostly_zeros(int64_t size, DType dtype, int64_t percent, Dice& dice) {
  Guarded values(size, dtype);
  for (int64_t i = 0; i < size; ++i) {
    const bool is_set = dice.between(1, 100) <= percent || (percent > 0 && i / 130 % 50 == 49);
    values.out().set(i, is_set ? std::abs(dice.signed_unit()) : 0);
  }
  return values;
}

kernels::Matrix matrix_of(const Guarded& values, int64_t rows, int64_t columns, bool column_major) {
  return {values.in(), column_major ? 1 : columns, column_major ? rows : 1};
}

// Each variant must be near the reference, and give the same bits on 1, 2 and 5 threads.
template <class Args>
void check_variants(const kernels::Kernel<Args>& kernel, Args args, DType dtype) {
  const auto run = [&](const kernels::Variant<Args>& variant, int threads) {
    Guarded c(args.m * args.n, dtype);
    args.c = c.out();
    run_variant(variant, args, threads);
    return c;
  };
  const Guarded expected = run(kernel.variants.back(), 2);
  for (const auto& variant : kernel.variants.first(kernel.variants.size() - 1)) {
    if (!variant.can_run(args)) continue;
    INFO(std::string(to_string(variant.backend)) << " " << args.m << " x " << args.n << " x " << args.k);
    const Guarded actual = run(variant, 1);
    check_near(actual, expected, epsilon(dtype), epsilon(kFloat32) * static_cast<double>(args.k + 8));
    CHECK(run(variant, 2).same_bits(actual));
    CHECK(run(variant, 5).same_bits(actual));
  }
}

DType any_dtype(Dice& dice) { return dice.pick({kFloat32, kFloat32, kFloat16, kBFloat16}); }

TEST_CASE("sparse_gemm: variants agree at any density, layout and dtype, and with any epilogue") {
  for (int seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const int64_t m = dice.pick({3, 64, 77, 170});
    const int64_t n = dice.pick({0, 121, 128, 128, 301});
    const int64_t k = dice.pick({0, 40, 64, 131});
    const Guarded a = mostly_zeros(m * k, any_dtype(dice), dice.pick({0, 5, 20, 20, 100}), dice);
    const Guarded b(k * n, any_dtype(dice), dice);
    const Guarded bias(n, any_dtype(dice), dice);
    const Guarded residual(m * n, any_dtype(dice), dice);
    GemmArgs args = {.m = m, .n = n, .k = k, .a = matrix_of(a, m, k, dice.one_in(2))};
    args.b = matrix_of(b, k, n, dice.one_in(2));
    if (dice.one_in(2)) args.bias = bias.in();
    if (dice.one_in(2)) args.dropout = kernels::dropout_mask(0.25, seed);
    if (dice.one_in(2)) args.residual = residual.in();
    check_variants(sparse_gemm, args, any_dtype(dice));
  }
}

TEST_CASE("sparse_gemm: zero times infinity is NaN, and a NaN is not a zero") {
  constexpr int64_t kSide = 128;
  Dice dice(0);
  Guarded a = mostly_zeros(kSide * kSide, kFloat32, 0, dice);
  Guarded b(kSide * kSide, kFloat32, dice);
  a.out().set(5 * kSide + 3, NAN);
  b.out().set(70 * kSide + 100, INFINITY);
  for (const auto& variant : sparse_gemm.variants) {
    Guarded c(kSide * kSide, kFloat32);
    const GemmArgs args = {1, kSide, kSide, kSide, {a.in(), kSide, 1}, {b.in(), kSide, 1}, c.out()};
    if (!variant.can_run(args)) continue;
    run_variant(variant, args);
    int64_t wrong = 0;
    for (int64_t i = 0; i < c.size(); ++i) {
      wrong += (i / kSide == 5 || i % kSide == 100 ? std::isnan(c.in()[i]) : c.in()[i] == 0) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("sampled_gemm: the reference gives a worked example") {
  const float a[] = {1, 2, 3, 4};
  const float b[] = {1, 0, -1, 2};
  const float pattern[] = {0.5, 0, 0, 7};
  std::vector<float> c(4, NAN);
  run_variant(sampled_gemm.variants.back(), {2, 2, 2, {{a}, 2, 1}, {{b}, 2, 1}, {pattern}, 10, {c.data()}});
  CHECK(c == std::vector<float>{-10, 0, 0, 80});
}

TEST_CASE("sampled_gemm: variants agree at any density, layout and dtype") {
  for (int seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const int64_t m = dice.pick({3, 64, 77, 170});
    const int64_t n = dice.pick({0, 50, 64, 131, 131});
    const int64_t k = dice.pick({0, 121, 128, 128, 301});
    const Guarded a(m * k, any_dtype(dice), dice);
    const Guarded b(k * n, any_dtype(dice), dice);
    const Guarded pattern = mostly_zeros(m * n, any_dtype(dice), dice.pick({0, 5, 15, 15, 100}), dice);
    SampledGemmArgs args = {
        .m = m, .n = n, .k = k, .a = matrix_of(a, m, k, dice.one_in(2)), .pattern = pattern.in(), .scale = 2};
    args.b = matrix_of(b, k, n, dice.one_in(2));
    check_variants(sampled_gemm, args, any_dtype(dice));
  }
}

}  // namespace
}  // namespace wick::test
